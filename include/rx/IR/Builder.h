#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// Row-major offset of `indices` in `shape`.
AffineExpr linearize(MLIRContext *context, ArrayRef<AffineExpr> indices, ArrayRef<int64_t> shape);

/// The indices in `shape` of row-major `offset`.
Indices delinearize(AffineExpr offset, ArrayRef<int64_t> shape);

/// Builds tensor IR. It never folds, so that the reference sees a model as it was imported.
class TensorBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// Inserts before `op`, at its location.
  explicit TensorBuilder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  template <class Op, class... Args>
  Value make(Args &&...args) {
    return Op::create(*this, std::forward<Args>(args)...);
  }

  AffineExpr dim(int64_t position) { return getAffineDimExpr(position); }
  Indices dims(int64_t count);

  /// A float or integer `value` of type `element`.
  TypedAttr scalar(Type element, double value);
  Value splat(ArrayRef<int64_t> shape, TypedAttr value);
  Value splatLike(Value like, double value);

  /// `indices` and `guard` are over the dimensions of `shape`. `fill` defaults to zero.
  Value view(Value source, ArrayRef<int64_t> shape, ArrayRef<AffineExpr> indices,
             ArrayRef<AffineExpr> guard = {}, TypedAttr fill = {});
  Value reshape(Value source, ArrayRef<int64_t> shape);
  /// Result axis `i` is source axis `order[i]`.
  Value transpose(Value source, ArrayRef<int64_t> order);
  /// Source axis `i` becomes result axis `axes[i]`; it has that extent, or 1.
  Value broadcast(Value source, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes);
  /// NumPy's rule: trailing axes line up.
  Value broadcast(Value source, ArrayRef<int64_t> shape);
  /// Repeats the result of reducing `shape` along `axes` back to `shape`.
  Value unreduce(Value reduced, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes);

  Value reduce(Combiner kind, Value source, ArrayRef<int64_t> axes);
  Value contract(Value lhs, ArrayRef<int64_t> lhsLabels, Value rhs, ArrayRef<int64_t> rhsLabels,
                 int64_t resultRank);

  /// `op`, which is elementwise, on other operands that share a shape.
  Value reapply(Operation *op, ValueRange operands);
  /// Extends or rounds floats to `element`.
  Value convertFloat(Value source, Type element);
};

} // namespace rx
