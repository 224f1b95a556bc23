#pragma once

#include "rx/Support/Result.h"

#include <vector>

namespace rx {

struct Finished {
  int exitCode;
  /// Both of its streams, unless they were shown.
  std::string output;
};

/// Runs a program, which is looked for on the path, with no shell.
Result<Finished> runProcess(const std::vector<std::string> &words, bool showsOutput = false);

} // namespace rx
