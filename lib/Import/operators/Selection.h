#pragma once

#include "sizes/TrueSizes.h"

namespace rx::import {

/// The row-major offsets at which the bool tensor `flags` holds, in order: a bounded vector, whose
/// padding holds valid offsets too. `--bound` on the node's output caps it.
Value offsetsOf(Node &n, Value flags);

/// The coordinates in `shape` of each of `offsets`, over (offset, axis).
Value coordinatesOf(Node &n, Value offsets, ArrayRef<int64_t> shape);

} // namespace rx::import
