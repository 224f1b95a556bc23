#pragma once

#include "rx/Analysis/IndexSimplifier.h"

namespace rx {

/// An offset as a function of an index: the sum of `gap * floor(index / period)` over its steps.
/// Any linear function of an index's digits is one.
class Staircase {
public:
  /// The offset that is the index itself.
  Staircase() : steps{{1, 1}} {}
  /// For digits with these extents and strides, the outermost first.
  Staircase(ArrayRef<int64_t> extents, ArrayRef<int64_t> strides);
  /// The terms of `expr` in `index`, which only divide it by constants.
  Staircase(AffineExpr expr, AffineExpr index);

  AffineExpr at(AffineExpr index) const;
  int64_t at(int64_t index) const;
  /// Bounds the offsets of `count` indices from that of the first, which is a multiple of `count`.
  Interval reach(int64_t count) const;
  /// The exact bounds of the offsets below index `count`.
  Interval rangeBelow(int64_t count) const;
  /// Ascending, without repeats.
  SmallVector<int64_t> periods() const;
  /// The largest power of two, up to 8, that divides every offset.
  int phases() const;

private:
  struct Step {
    int64_t period, gap;
  };
  SmallVector<Step, 6> steps;
};

} // namespace rx
