#pragma once

#include "Constants.h"

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace rx::import {

/// What is certain of one element of an integer tensor.
struct Fact {
  ConstantIntRanges range;
  /// It is `scale` times element `index` of `base`, plus `offset`. A constant has no `base`.
  Value base;
  int64_t index = 0, scale = 0, offset = 0;

  int64_t min() const { return range.smin().getSExtValue(); }
  int64_t max() const { return range.smax().getSExtValue(); }
  bool isConstant() const { return !base; }
  /// Whether the two differ by a constant.
  bool follows(const Fact &other) const {
    return base == other.base && index == other.index && scale == other.scale;
  }
};

/// Follows shape arithmetic element by element, as a shape mixes fixed sizes with others.
class IntegerFacts {
public:
  explicit IntegerFacts(Constants &constants) : constants(constants) {}

  /// Of the element at row-major `index`.
  Fact of(Value tensor, int64_t index = 0) { return find(tensor, index, 0); }
  /// Learns that the i64 `scalar` lies from 0 to `most`.
  void confine(Value scalar, int64_t most);
  /// A constant in place of `value`, if it is short and confined scalars settle all its elements.
  Value settle(Arithmetic &b, Value value, StringRef name, bool isUnsigned);

private:
  Fact find(Value tensor, int64_t index, int depth);
  std::optional<Fact> derive(Operation *op, int64_t index, int depth);
  std::optional<Fact> deriveElementwise(Operation *op, int64_t index, int depth);

  Constants &constants;
  DenseMap<std::pair<Value, int64_t>, Fact> facts;
  bool hasConfined = false;
};

} // namespace rx::import
