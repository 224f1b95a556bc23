#pragma once

#include "rx/Support/Files.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

namespace rx {

/// The folder goes, with all that it holds, when the last copy of this does.
using TemporaryFolder = std::shared_ptr<const Path>;

inline Result<TemporaryFolder> createTemporaryFolder() {
  llvm::SmallString<128> name;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("rocm-graph", name))
    return fail("cannot create a temporary folder: ", error.message(), "; set TMPDIR");
  return TemporaryFolder(new Path(name.c_str()), [](const Path *folder) {
    (void)llvm::sys::fs::remove_directories(folder->string());
    delete folder;
  });
}

} // namespace rx
