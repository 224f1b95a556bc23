// The `rocm-graph` commands that concern this computer, and no model.
#pragma once

#include "rx/Support/Files.h"

#include <iosfwd>

namespace rx {

/// Reports the GPUs, runtimes and compilers found, and what to install for those that are missing.
struct DevicesCommand {
  Result<> run(std::ostream &out) const;
};

/// Builds a package's kernels for this CPU, and prints the libraries' paths, one a line.
struct EmulatorLibrariesCommand {
  Path package;
  std::string target;

  Result<> run(std::ostream &out) const;
};

} // namespace rx
