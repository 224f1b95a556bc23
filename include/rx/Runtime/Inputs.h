#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// Prints "float32[batch, 3]".
std::string describeType(const Port &port, std::span<const Dimension> dimensions);

/// Checks that `inputs` holds every input of `package` and nothing else but replaceable weights,
/// each of the right type. Returns the dimensions' values; those that no input shows are at their
/// least.
Result<std::vector<int64_t>> checkInputs(const Package &package, const NamedTensors &inputs);

} // namespace rx
