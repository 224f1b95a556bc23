#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// Which values of a function can be computed once, before any input arrives.
class WeightOnly {
public:
  explicit WeightOnly(func::FuncOp function);

  /// Whether `value` depends on a weight and on no argument.
  bool contains(Value value) const { return fromWeights.contains(value); }

private:
  DenseSet<Value> fromWeights;
};

} // namespace rx
