#include "rx/IR/Builder.h"

#include "llvm/ADT/APSInt.h"

namespace rx {

AffineExpr linearize(MLIRContext *context, ArrayRef<AffineExpr> indices, ArrayRef<int64_t> shape) {
  AffineExpr offset = getAffineConstantExpr(0, context);
  for (auto [index, extent] : llvm::zip_equal(indices, shape))
    offset = offset * extent + index;
  return offset;
}

Indices delinearize(AffineExpr offset, ArrayRef<int64_t> shape) {
  Indices indices(shape.size(), getAffineConstantExpr(0, offset.getContext()));
  int64_t stride = 1, count = countOf(shape);
  for (size_t axis = shape.size(); count > 0 && axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] == 1)
      continue;
    indices[axis] = offset.floorDiv(stride);
    if (stride * shape[axis] < count)
      indices[axis] = indices[axis] % shape[axis];
  }
  return indices;
}

Indices TensorBuilder::dims(int64_t count) {
  return Indices(getMultiDimIdentityMap(count).getResults());
}

TypedAttr TensorBuilder::scalar(Type element, double value) {
  if (isa<FloatType>(element))
    return getFloatAttr(element, value);
  // Converting NaN, or a number out of range, would be undefined.
  llvm::APSInt whole(64, /*isUnsigned=*/false);
  bool isExact = false;
  APFloat(value).convertToInteger(whole, APFloat::rmTowardZero, &isExact);
  return getIntegerAttr(element, whole.getSExtValue());
}

Value TensorBuilder::splat(ArrayRef<int64_t> shape, TypedAttr value) {
  auto type = RankedTensorType::get(shape, value.getType());
  return make<arith::ConstantOp>(DenseElementsAttr::get(type, Attribute(value)));
}

Value TensorBuilder::splatLike(Value like, double value) {
  return splat(shapeOf(like), scalar(elementOf(like), value));
}

Value TensorBuilder::view(Value source, ArrayRef<int64_t> shape, ArrayRef<AffineExpr> indices,
                          ArrayRef<AffineExpr> guard, TypedAttr fill) {
  auto over = [&](ArrayRef<AffineExpr> results) {
    return AffineMapAttr::get(AffineMap::get(shape.size(), 0, results, getContext()));
  };
  auto type = RankedTensorType::get(shape, elementOf(source));
  if (guard.empty())
    return make<ViewOp>(type, source, over(indices), AffineMapAttr(), TypedAttr());
  return make<ViewOp>(type, source, over(indices), over(guard),
                      fill ? fill : getZeroAttr(elementOf(source)));
}

Value TensorBuilder::reshape(Value source, ArrayRef<int64_t> shape) {
  if (shapeOf(source) == shape)
    return source;
  AffineExpr offset = linearize(getContext(), dims(llvm::size(shape)), shape);
  return view(source, shape, delinearize(offset, shapeOf(source)));
}

Value TensorBuilder::transpose(Value source, ArrayRef<int64_t> order) {
  Shape shape;
  Indices indices(order.size());
  for (auto [position, axis] : llvm::enumerate(order)) {
    shape.push_back(shapeOf(source)[axis]);
    indices[axis] = getAffineDimExpr(position);
  }
  return view(source, shape, indices);
}

Value TensorBuilder::broadcast(Value source, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  if (shapeOf(source) == shape && llvm::is_sorted(axes))
    return source;
  Indices indices;
  for (auto [axis, extent] : llvm::zip_equal(axes, shapeOf(source)))
    indices.push_back(extent == 1 ? getAffineConstantExpr(0) : dim(axis));
  return view(source, shape, indices);
}

Value TensorBuilder::broadcast(Value source, ArrayRef<int64_t> shape) {
  int64_t rank = llvm::size(shape);
  return broadcast(source, shape, llvm::to_vector(llvm::seq(rank - rankOf(source), rank)));
}

Value TensorBuilder::unreduce(Value reduced, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  Shape kept;
  for (int64_t axis : llvm::seq<int64_t>(llvm::size(shape)))
    if (!llvm::is_contained(axes, axis))
      kept.push_back(axis);
  return broadcast(reduced, shape, kept);
}

Value TensorBuilder::reduce(Combiner kind, Value source, ArrayRef<int64_t> axes) {
  Shape sorted(axes), shape;
  llvm::sort(sorted);
  for (auto [axis, extent] : llvm::enumerate(shapeOf(source)))
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      shape.push_back(extent);
  return make<ReduceOp>(RankedTensorType::get(shape, elementOf(source)), kind, source, sorted);
}

Value TensorBuilder::contract(Value lhs, ArrayRef<int64_t> lhsLabels, Value rhs,
                              ArrayRef<int64_t> rhsLabels, int64_t resultRank) {
  Shape shape(resultRank, 1);
  for (auto [operand, labels] : {std::pair(lhs, lhsLabels), std::pair(rhs, rhsLabels)})
    for (auto [label, extent] : llvm::zip_equal(labels, shapeOf(operand)))
      if (label < resultRank)
        shape[label] = extent;
  return make<ContractOp>(RankedTensorType::get(shape, elementOf(lhs)), lhs, lhsLabels, rhs,
                          rhsLabels);
}

Value TensorBuilder::reapply(Operation *op, ValueRange operands) {
  Operation *copy = clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(typeOf(operands.front()).clone(elementOf(result)));
  return result;
}

Value TensorBuilder::convertFloat(Value source, Type element) {
  if (elementOf(source) == element)
    return source;
  Type type = typeOf(source).clone(element);
  if (bytesOf(element) > bytesOf(elementOf(source)))
    return make<arith::ExtFOp>(type, source);
  return make<arith::TruncFOp>(type, source);
}

} // namespace rx
