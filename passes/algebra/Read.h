#pragma once

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"

#include "llvm/ADT/SmallBitVector.h"

namespace rx::algebra {

using DimSet = llvm::SmallBitVector;

/// A view that is not built yet: `source[indices]` where all of `guard` is at least 0, else zero.
struct Read {
  Value source;
  Indices indices, guard;
};

/// A box of points. The first `kept` dimensions are the axes of a result; the rest are reduced.
struct Domain {
  MLIRContext *context;
  Shape extents;
  int64_t kept;

  /// The elements of `value`.
  static Domain of(Value value);

  int64_t size() const { return std::ssize(extents); }
  IndexSimplifier simplifier() const { return {context, extents}; }
  /// Whether counts of its points, or of their bytes, could overflow.
  bool isHuge() const;
  AffineExpr addDim(int64_t extent);
  Shape extentsOf(ArrayRef<int64_t> dims) const;

  DimSet keptDims() const;
  DimSet reducedDims() const { return ~keptDims(); }
  DimSet dimsOf(ArrayRef<AffineExpr> exprs) const;
  DimSet dimsOf(const Read &read) const { return dimsOf(read.indices) | dimsOf(read.guard); }

  /// Reads `value`, whose axes are the kept dimensions.
  Read readAll(Value value) const;
  /// Reads the source of `op` for its result at `indices`, and adds the reduced axes.
  Read enter(ReduceOp op, ArrayRef<AffineExpr> indices);
  /// Reads the operands of `op` for its result at `indices`, and adds the summed labels.
  std::pair<Read, Read> enter(ContractOp op, ArrayRef<AffineExpr> indices);
  /// The same elements, read from the source of the view that `read` reads. The fill is taken to
  /// be zero. Nothing if `read` is not of a view, or if the indices would grow too long.
  std::optional<Read> enterView(const Read &read) const;
  /// Enters views for as long as they fill with zero. A splat is read at one element.
  Read throughViews(Read read) const;

  /// The conditions for `index` to be in `0 <= index < extent` that do not always hold.
  Indices boundsOf(AffineExpr index, int64_t extent) const;
  /// Guards `read` against leaving its source, for use where an outer guard no longer does.
  Read clip(Read read) const;

  /// Calls `visit` at each point of `dims` where `guard` holds; other dimensions are 0.
  /// Returns false, without a call, if there are too many points.
  bool forEachPoint(const DimSet &dims, ArrayRef<AffineExpr> guard,
                    function_ref<void(ArrayRef<int64_t>)> visit) const;

  /// Builds `read` with one axis for each of `dims`. Other dimensions are 0.
  Value build(TensorBuilder &builder, const Read &read, ArrayRef<int64_t> dims,
              TypedAttr fill = {}) const;
  /// Repeats `value`, whose axes are `dims`, along the other kept dimensions.
  Value spread(TensorBuilder &builder, Value value, ArrayRef<int64_t> dims,
               ArrayRef<AffineExpr> guard = {}) const;
};

Shape listOf(const DimSet &dims);
bool fillsWithZero(ViewOp view);
Value buildConcat(TensorBuilder &builder, ValueRange parts, int64_t axis);

/// A value as the part that varies, and the axes that it varies along.
struct Compact {
  Value value;
  Shape axes;
};

/// The axes of `value` that are not mere repetition.
DimSet varyingAxesOf(Value value);
Compact compact(TensorBuilder &builder, Value value);

/// Applies `combine` to the part of `operands` that varies, and repeats the result.
Value combineCompactly(TensorBuilder &builder, ValueRange operands,
                       function_ref<Value(ArrayRef<Value>)> combine);

template <class Op>
Value combineCompactly(TensorBuilder &builder, Value lhs, Value rhs) {
  return combineCompactly(builder, {lhs, rhs}, [&](ArrayRef<Value> parts) {
    return builder.make<Op>(parts[0], parts[1]);
  });
}

} // namespace rx::algebra
