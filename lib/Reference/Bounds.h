// Interval arithmetic on the reference's scalars, which allows for a kernel's rounding.
#pragma once

#include "Scalars.h"
#include "rx/Reference/Pointwise.h"

namespace rx::reference {

/// `count` zeros.
Bounds zeroBounds(Type element, size_t count);
Bounds splatBounds(TypedAttr scalar, size_t count);

void copyElement(Bounds &to, size_t toIndex, const Bounds &from, size_t fromIndex);
void makeUnknown(Bounds &bounds, size_t index);

/// Widens `bounds` until they hold `other`.
void include(Bounds &bounds, const Tensor &other);

FailureOr<Bounds> boundElementwise(Operation *op, ArrayRef<const Bounds *> operands);

/// Bounds the combination of many terms, taken in any order.
class Accumulator {
public:
  Accumulator(Combiner kind, Type element);

  void add(const Bounds &terms);
  /// For sums of floats.
  void addProducts(const Bounds &lhs, const Bounds &rhs);
  Bounds finish() const;

private:
  void addFloat(double termLow, double termHigh);

  Combiner kind;
  Bounds total;
  double magnitudes = 0;
  int64_t count = 0;
};

} // namespace rx::reference
