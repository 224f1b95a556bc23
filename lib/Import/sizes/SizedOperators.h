#pragma once

#include "Operators.h"

namespace rx::import {

inline constexpr StringLiteral kBoundedInputRefusal =
    "this is not supported on a size that depends on data; fix the inputs that decide it with "
    "--const NAME=FILE.npy, or end the model before this node";

/// Builds `entry`, whether or not the sizes of its inputs and results depend on data. Refuses an
/// operator that could be wrong if they do.
Results buildWithSizes(const Operator &entry, Node &n);

} // namespace rx::import
