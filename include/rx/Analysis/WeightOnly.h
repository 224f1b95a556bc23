#pragma once

#include "rx/Analysis/Narrow.h"

namespace rx {

/// Which values of a function can be computed once, before any input arrives.
class WeightOnly {
public:
  explicit WeightOnly(func::FuncOp function);

  /// Whether `value` depends on a weight and on no argument.
  bool contains(Value value) const { return fromWeights.contains(value); }
  /// Whether it also may be kept: see `WidenedWeights`.
  bool mayKeep(Value value) const { return contains(value) && !widened.contains(value); }

private:
  DenseSet<Value> fromWeights, widened;
};

} // namespace rx
