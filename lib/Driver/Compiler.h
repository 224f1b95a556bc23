#pragma once

#include "Workspace.h"
#include "rx/Runtime/Device.h"
#include "rx/Support/Target.h"

namespace rx {

struct Compilation {
  Package package;
  /// For each program, the text of each of its code objects.
  std::vector<std::vector<std::string>> sources;
};

Result<const Target *> targetNamed(std::string_view name);

/// Unless it `buildsCode`, the code objects are left empty: that is enough to emulate. Building
/// them changes the schedule of a kernel that would spill registers.
Result<Compilation> generateKernels(Workspace &workspace, ModuleOp imported,
                                    ArrayRef<const Target *> targets, const ModelOptions &options,
                                    bool buildsCode);

/// Imports a model and builds its code objects.
Result<Compilation> compileModel(const Path &model, ArrayRef<const Target *> targets,
                                 const ModelOptions &options);

/// An emulator that holds `program`'s kernels. Their text is generated anew from its scheduled IR,
/// so no code that a package carries runs on the host.
Result<std::shared_ptr<Device>> emulate(const Package &package, const Program &program);

} // namespace rx
