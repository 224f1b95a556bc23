#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// A straight line through a matrix.
struct Edge {
  int64_t perRow = 0, perColumn = 0, offset = 0;

  /// Whether any element from (`top`, `left`) to (`bottom`, `right`) is on the side that is kept.
  bool keepsAny(int64_t top, int64_t left, int64_t bottom, int64_t right) const {
    return perRow * (perRow > 0 ? bottom : top) + perColumn * (perColumn > 0 ? right : left) +
               offset >=
           0;
  }
};

/// What the epilogue of a contract kernel starts from: its repair, or else its matmul.
Value sumsOf(KernelOp kernel);

/// An edge beyond which a contract kernel uses none of its sums. The default hides nothing.
Edge edgeOf(KernelOp kernel);

} // namespace rx
