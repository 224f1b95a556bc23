#pragma once

#include "rx/IR/Builder.h"

namespace rx {

/// A sum along the last axes of `scale * start + shift`, by any steps, as in the mean of a norm.
struct AffineSum {
  Value start;
  SmallVector<Operation *> steps;
  ReduceOp sum;
  /// Scales and shifts change, and sums end, only at multiples of this many elements.
  int64_t run;

  /// Empty unless such a sum is all that needs `start`, other than `ignored`.
  static std::optional<AffineSum> from(Value start, Operation *ignored);

  /// Replaces the uses of the sum, given the `means` of consecutive pieces of `start` that divide
  /// `run`.
  void takeFromMeans(Value means);
};

} // namespace rx
