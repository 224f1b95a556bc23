#pragma once

#include "rx/Support/Files.h"

namespace rx {

/// The files that the tensors of an ONNX model name, each once. It reads no weights, and finds none
/// in a file that is no model.
std::vector<Path> externalFilesOf(const Path &model);

} // namespace rx
