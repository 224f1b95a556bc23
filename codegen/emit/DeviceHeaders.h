#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace rx {

/// Files under codegen/device as one text, with each header that they include written in once.
std::string inlineHeaders(llvm::ArrayRef<llvm::StringRef> paths);

} // namespace rx
