#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// Prints "past + sequence".
std::string describeSize(const SizeExpr &size, std::span<const Dimension> dimensions);

/// Prints "float32[batch, 3]".
std::string describeType(const Port &port, std::span<const Dimension> dimensions);

/// The dimensions' values when the package's inputs, in order, have these shapes; those that no
/// input shows are at their least. Fails if a size is out of range, or two inputs disagree.
Result<std::vector<int64_t>> dimensionsFor(const Package &package,
                                           std::span<const std::vector<int64_t>> shapes);

/// Checks that `inputs` holds every input of `package` and nothing else but replaceable weights,
/// each of the right type. Returns `dimensionsFor` their shapes.
Result<std::vector<int64_t>> checkInputs(const Package &package, const NamedTensors &inputs);

} // namespace rx
