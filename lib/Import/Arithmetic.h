#pragma once

#include "Refusal.h"
#include "rx/IR/Builder.h"

namespace rx::import {

/// A tensor, or a number that takes the type of the tensor beside it.
struct Operand {
  Operand(Value value) : value(value) {}
  Operand(double number) : number(number) {}

  Value value;
  double number = 0;
};

inline bool isFloat(Value value) { return isa<FloatType>(elementOf(value)); }

/// `first`, `first + 1`, ... up to `end`.
inline Shape axisRange(int64_t first, int64_t end) {
  return llvm::to_vector<6>(llvm::seq(first, end));
}

/// NumPy's rule. Refuses shapes that do not fit.
Shape broadcastShapes(ArrayRef<int64_t> a, ArrayRef<int64_t> b);

enum class Relation { Less, LessOrEqual, Equal, Greater, GreaterOrEqual };

/// ONNX's arithmetic: operands broadcast, and the element type chooses the op.
class Arithmetic : public TensorBuilder {
public:
  using TensorBuilder::TensorBuilder;

  // These can give a larger shape than they take, so they refuse one whose size might overflow.
  Value splat(ArrayRef<int64_t> shape, TypedAttr value);
  Value view(Value source, ArrayRef<int64_t> shape, ArrayRef<AffineExpr> indices,
             ArrayRef<AffineExpr> guard = {}, TypedAttr fill = {});
  Value broadcast(Value source, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes);
  Value broadcast(Value source, ArrayRef<int64_t> shape);
  Value unreduce(Value reduced, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes);
  Value contract(Value lhs, ArrayRef<int64_t> lhsLabels, Value rhs, ArrayRef<int64_t> rhsLabels,
                 int64_t resultRank);

  template <class Op>
  Value binary(Operand a, Operand b) {
    auto [lhs, rhs] = align(a, b);
    return make<Op>(lhs, rhs);
  }

  Value add(Operand a, Operand b) { return either<arith::AddFOp, arith::AddIOp>(a, b); }
  Value sub(Operand a, Operand b) { return either<arith::SubFOp, arith::SubIOp>(a, b); }
  Value mul(Operand a, Operand b) { return either<arith::MulFOp, arith::MulIOp>(a, b); }
  /// Integers truncate, and never trap: division by zero gives zero.
  Value div(Operand a, Operand b, bool isUnsigned = false);
  Value max(Operand a, Operand b, bool isUnsigned = false);
  Value min(Operand a, Operand b, bool isUnsigned = false);
  Value compare(Relation relation, Operand a, Operand b, bool isUnsigned = false);
  Value less(Operand a, Operand b) { return compare(Relation::Less, a, b); }
  Value equal(Operand a, Operand b) { return compare(Relation::Equal, a, b); }
  Value both(Value a, Value b) { return binary<arith::AndIOp>(a, b); }
  Value any(Value a, Value b) { return binary<arith::OrIOp>(a, b); }
  Value select(Value condition, Operand a, Operand b);

  Value neg(Value x) { return isFloat(x) ? make<arith::NegFOp>(x) : sub(0, x); }
  Value abs(Value x) { return isFloat(x) ? make<math::AbsFOp>(x) : make<math::AbsIOp>(x); }
  Value exp(Value x) { return make<math::ExpOp>(x); }
  Value log(Value x) { return make<math::LogOp>(x); }
  Value sqrt(Value x) { return make<math::SqrtOp>(x); }
  Value isNan(Value x) { return make<arith::CmpFOp>(arith::CmpFPredicate::UNO, x, x); }

  /// As C++ converts. `fromUnsigned` and `toUnsigned` say how to read integers.
  Value convert(Value x, Type element, bool fromUnsigned = false, bool toUnsigned = false);
  Value bitcast(Value x, Type element) {
    return make<arith::BitcastOp>(typeOf(x).clone(element), x);
  }
  /// Narrow floats become f32; all else stays.
  Value widen(Value x);

  /// A view that only broadcasts `x`, by NumPy's rule. Refuses if that would not give `shape`.
  Value stretch(Value x, ArrayRef<int64_t> shape);
  /// Each element's index along `axis`, as i64.
  Value positions(ArrayRef<int64_t> shape, int64_t axis);
  /// A view of `x` whose `axis` has `extent` elements, read at `index`.
  Value viewAxis(Value x, int64_t axis, int64_t extent, AffineExpr index);
  Value concat(ArrayRef<Value> parts, int64_t axis);
  Value sum(Value x, ArrayRef<int64_t> axes) { return reduce(Combiner::Add, x, axes); }
  /// Turns the unsigned order into the signed one, and back.
  Value flipTopBit(Value x);
  /// `kind` is max or min.
  Value extreme(Combiner kind, Value x, ArrayRef<int64_t> axes, bool isUnsigned = false);
  /// The least of `indices` along `axes` at which `x` is `best`; the greatest if `last`.
  Value locate(Value x, Value best, Value indices, ArrayRef<int64_t> axes, bool last = false);
  /// `x` with `axis` replaced by the axes of `indices`, which say what to pick along it.
  Value take(Value x, int64_t axis, Value indices);
  /// `result[i] = x[at(i, indices[i])]`: the last dimension of `at` stands for the index.
  Value gather(Value x, ArrayRef<AffineExpr> at, int64_t extent, Value indices);

private:
  std::pair<Value, Value> align(Operand a, Operand b);

  template <class FloatOp, class IntegerOp, class UnsignedOp = IntegerOp>
  Value either(Operand a, Operand b, bool isUnsigned = false) {
    auto [lhs, rhs] = align(a, b);
    if (isFloat(lhs))
      return make<FloatOp>(lhs, rhs);
    return isUnsigned ? make<UnsignedOp>(lhs, rhs) : make<IntegerOp>(lhs, rhs);
  }
};

} // namespace rx::import
