#pragma once

#include "HostSizes.h"

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace rx::import {

/// What is certain of one element of an integer tensor.
struct Fact {
  ConstantIntRanges range;
  /// It is `scale` times element `index` of `base`, plus `offset`. A constant has no `base`.
  Value base;
  int64_t index = 0, scale = 0, offset = 0;
  /// What it is, if that follows from named dimensions and is no constant. A bool is 1 or 0.
  std::optional<Formula> formula;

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
  IntegerFacts(Constants &constants, HostSizes &host) : constants(constants), host(host) {}

  /// Of the element at row-major `index`.
  Fact of(Value tensor, int64_t index = 0) { return find(tensor, index, 0); }
  /// What that element is, if the host can tell.
  std::optional<Formula> formulaOf(Value tensor, int64_t index = 0);
  /// Learns that the i64 `scalar` lies from 0 to `most`.
  void confine(Value scalar, int64_t most);
  /// A constant in place of `value`, if it is short and confined scalars settle all its elements.
  Value settle(Arithmetic &b, Value value, StringRef name, bool isUnsigned);
  /// Puts the host's arguments in place of the scalar arithmetic on them in `main`.
  void replaceHostArithmetic(func::FuncOp main);

private:
  /// A float that is exactly `numerator / denominator`. The latter is a power of two, unless this
  /// is a quotient that was rounded, though never as far as the next integer.
  struct Ratio {
    Formula numerator;
    int64_t denominator = 1;
  };

  Fact find(Value tensor, int64_t index, int depth);
  std::optional<Fact> derive(Operation *op, int64_t index, int depth);
  std::optional<Fact> deriveElementwise(Operation *op, int64_t index, int depth);
  /// For the ops that are neither views nor elementwise on integers.
  std::optional<Fact> deriveOnHost(Operation *op, int64_t index, int depth);
  std::optional<Formula> deriveFormula(Operation *op, ArrayRef<Formula> in);
  /// Looks at no more than `steps` ops.
  std::optional<Ratio> findRatio(Value tensor, int64_t index, int depth, int &steps);
  /// Null if the formula is too large for the host or for the type of `tensor`.
  std::optional<Fact> factOf(const Formula &formula, Value tensor, int64_t index);

  Constants &constants;
  HostSizes &host;
  DenseMap<std::pair<Value, int64_t>, Fact> facts;
  bool hasConfined = false;
};

/// The tensor and the index that element `index` of a view or a concatenation repeats. The tensor
/// is null for a fill value, and for any other op.
std::pair<Value, int64_t> originOf(Operation *op, int64_t index);

} // namespace rx::import
