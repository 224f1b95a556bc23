#pragma once

#include "Operators.h"

namespace rx::import {

/// Builds `entry`, whether or not the sizes of its inputs and results vary. Refuses an operator
/// that could be wrong if they do.
Results buildWithSizes(const Operator &entry, Node &n);

} // namespace rx::import
