#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// What the files of a translation unit and of its code object are called, without an extension.
std::string unitName(const Program &program, size_t index);

/// The pieces of each file, by its path in a project.
using ProjectFiles = std::map<Path, std::vector<Bytes>>;

/// The folder `launcher`, which runs the package's AMD programs with nothing but HIP: the files of
/// lib/Driver/launcher, the plans as C++, and the weights. It expects the units beside it. Empty if
/// there is no such program.
ProjectFiles launcherOf(const Package &package);

} // namespace rx
