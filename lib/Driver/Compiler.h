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

/// Everything but the code objects, which are left empty: enough to emulate.
Result<Compilation> generateKernels(Workspace &workspace, ModuleOp imported,
                                    ArrayRef<const Target *> targets, const ModelOptions &options);

/// Builds all targets' code objects side by side.
Result<> buildCodeObjects(Compilation &compilation);

/// Imports a model and does both of the above.
Result<Compilation> compileModel(const Path &model, ArrayRef<const Target *> targets,
                                 const ModelOptions &options);

/// An emulator that holds `program`'s kernels. Their text is generated anew from its scheduled IR,
/// so no code that a package carries runs on the host.
Result<std::shared_ptr<Device>> emulate(const Package &package, const Program &program);

} // namespace rx
