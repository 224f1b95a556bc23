#pragma once

#include "Operators.h"

namespace rx::import {

inline constexpr StringLiteral kBoundedInputRefusal =
    "the size of an input depends on data, which this operator does not support";

/// Builds `entry`, whether or not the sizes of its inputs and results depend on data. Refuses an
/// operator that could be wrong if they do.
Results buildWithSizes(const Operator &entry, Node &n);

} // namespace rx::import
