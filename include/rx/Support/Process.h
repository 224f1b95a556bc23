#pragma once

#include "rx/Support/Result.h"

#include <vector>

namespace rx {

/// Runs a program, found on PATH and with no shell, and returns its standard output. If it fails,
/// the error is what it wrote to standard error.
Result<std::string> outputOf(std::vector<std::string> command);

} // namespace rx
