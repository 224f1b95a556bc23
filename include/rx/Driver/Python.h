// What the commands leave to the Python package.
#pragma once

#include "rx/Support/Files.h"

namespace rx {

/// The interpreter that has it. Give it -P, or it would import from the current folder.
std::string pythonProgram();

/// ONNX models that were exported from PyTorch problem files, and last as long as this.
class ProblemExports {
public:
  /// Replaces each of `models` that is a problem file. `output` is what the command will write.
  Result<> replace(std::span<Path> models, const Path &output);

private:
  std::vector<std::shared_ptr<const Path>> folders;
};

} // namespace rx
