#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// What the files of a translation unit and of its code object are called, without an extension.
std::string unitName(const Program &program, size_t index);

/// Writes to `folder` a project that runs the package's AMD programs with nothing but HIP: the
/// files of lib/Driver/launcher, the plans as C++, and the weights. It expects the units in the
/// folder above. Writes nothing if there is no such program.
Result<> writeLauncher(StagedFiles &files, const Path &folder, const Package &package);

} // namespace rx
