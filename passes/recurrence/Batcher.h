#pragma once

#include "rx/IR/Builder.h"

#include <map>

namespace rx {

/// The values that play one part in each of several unrolled steps. They have one type.
using Series = SmallVector<Value>;

struct SeriesOrder {
  bool operator()(const Series &a, const Series &b) const {
    return std::ranges::lexicographical_compare(a, b, {}, &Value::getAsOpaquePointer,
                                                &Value::getAsOpaquePointer);
  }
};

/// Whether both are the same kind of op, with the same attributes and types.
bool areAlike(Operation *a, Operation *b);
/// The op of the first value, if those of all are alike.
Operation *commonOp(const Series &series);
/// Operand `index` of each value's op.
Series operandsOf(const Series &series, unsigned index);

/// Computes all values of a series at once, as one tensor whose first axis is the step.
class Batcher {
public:
  explicit Batcher(TensorBuilder &builder) : b(builder) {}

  Value batch(const Series &series);

  /// Whether some values had nothing in common, and are still computed one by one.
  bool hasConcatenated = false;

private:
  Value build(const Series &series);
  Value slide(const Series &series);
  Value repeat(Operation *op, const Series &series);
  Value contract(ContractOp op, const Series &series);

  TensorBuilder &b;
  std::map<Series, Value, SeriesOrder> known;
  int depth = 0;
};

} // namespace rx
