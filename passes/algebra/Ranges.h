#pragma once

#include "rx/IR/Ops.h"

#include <limits>

namespace rx::algebra {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// What is known of the elements of a float tensor. The default knows nothing.
struct Range {
  /// Inclusive bounds on the elements that are not NaN.
  double min = -kInfinity, max = kInfinity;
  /// A lower bound on their magnitude.
  double smallest = 0;
  bool mayBeNan = true;

  double largest() const { return std::max(-min, max); }
  bool isFinite() const { return !mayBeNan && largest() < kInfinity; }
};

/// Interval analysis. It reads a weight's bytes only when asked about a value that depends on
/// them, and never those of a replaceable weight. Values must outlive it.
class Ranges {
public:
  Range of(Value value);

private:
  Range derive(Operation *op);

  DenseMap<Value, Range> known;
};

} // namespace rx::algebra
