#pragma once

#include "rx/Driver/ProfileCommands.h"

namespace rx {

/// Analyzes an ONNX model, tunes it if the GPU is here, and compiles it into the output folder.
Result<> optimizeModel(const OptimizeCommand &command, std::ostream &out);

} // namespace rx
