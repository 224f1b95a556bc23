#include "Arithmetic.h"

namespace rx::import {

Shape broadcastShapes(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  Shape shape(a.size() < b.size() ? b : a);
  for (auto [result, x, y] : llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b))) {
    if (x != y && x != 1 && y != 1)
      refuse("shapes {0} and {1} do not broadcast", describe(a), describe(b));
    result = x == 1 ? y : x;
  }
  return shape;
}

static ArrayRef<int64_t> checked(ArrayRef<int64_t> shape) {
  requireSize(shape, kMaxViewElements);
  return shape;
}

Value Arithmetic::splat(ArrayRef<int64_t> shape, TypedAttr value) {
  return TensorBuilder::splat(checked(shape), value);
}

Value Arithmetic::view(Value source, ArrayRef<int64_t> shape, ArrayRef<AffineExpr> indices,
                       ArrayRef<AffineExpr> guard, TypedAttr fill) {
  return TensorBuilder::view(source, checked(shape), indices, guard, fill);
}

Value Arithmetic::broadcast(Value source, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  return TensorBuilder::broadcast(source, checked(shape), axes);
}

Value Arithmetic::broadcast(Value source, ArrayRef<int64_t> shape) {
  return TensorBuilder::broadcast(source, checked(shape));
}

Value Arithmetic::unreduce(Value reduced, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  return TensorBuilder::unreduce(reduced, checked(shape), axes);
}

Value Arithmetic::contract(Value lhs, ArrayRef<int64_t> lhsLabels, Value rhs,
                           ArrayRef<int64_t> rhsLabels, int64_t resultRank) {
  Value product = TensorBuilder::contract(lhs, lhsLabels, rhs, rhsLabels, resultRank);
  requireSize(shapeOf(product), kMaxViewElements);
  return product;
}

std::pair<Value, Value> Arithmetic::align(Operand a, Operand b) {
  if (!a.value)
    return {splatLike(b.value, a.number), b.value};
  if (!b.value)
    return {a.value, splatLike(a.value, b.number)};
  Shape shape = broadcastShapes(shapeOf(a.value), shapeOf(b.value));
  return {broadcast(a.value, shape), broadcast(b.value, shape)};
}

Value Arithmetic::div(Operand a, Operand b, bool isUnsigned) {
  auto known = dyn_cast_or_null<IntegerAttr>(b.value ? splatOf(b.value) : TypedAttr());
  bool isPositive = b.value ? known && known.getValue().isStrictlyPositive() : b.number >= 1;
  auto [x, y] = align(a, b);
  auto divide = [&](Value divisor) {
    return either<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(x, divisor, isUnsigned);
  };
  if (isFloat(x) || isPositive)
    return divide(y);
  // Dividing by 0 traps, and so may dividing by -1. Multiplying by either gives what we want.
  Value traps = isUnsigned ? equal(y, 0) : any(equal(y, 0), equal(y, -1));
  Value quotient = divide(select(traps, 1, y));
  return select(traps, mul(x, y), quotient);
}

Value Arithmetic::max(Operand a, Operand b, bool isUnsigned) {
  return either<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(a, b, isUnsigned);
}

Value Arithmetic::min(Operand a, Operand b, bool isUnsigned) {
  return either<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(a, b, isUnsigned);
}

Value Arithmetic::compare(Relation relation, Operand a, Operand b, bool isUnsigned) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  static constexpr std::tuple<F, I, I> kPredicates[] = {{F::OLT, I::slt, I::ult},
                                                        {F::OLE, I::sle, I::ule},
                                                        {F::OEQ, I::eq, I::eq},
                                                        {F::OGT, I::sgt, I::ugt},
                                                        {F::OGE, I::sge, I::uge}};
  auto [ofFloats, ofSigned, ofUnsigned] = kPredicates[llvm::to_underlying(relation)];
  auto [lhs, rhs] = align(a, b);
  if (isFloat(lhs))
    return make<arith::CmpFOp>(ofFloats, lhs, rhs);
  return make<arith::CmpIOp>(isUnsigned ? ofUnsigned : ofSigned, lhs, rhs);
}

Value Arithmetic::select(Value condition, Operand a, Operand b) {
  auto [yes, no] = align(a, b);
  Shape shape = broadcastShapes(shapeOf(condition), shapeOf(yes));
  condition = broadcast(condition, shape);
  yes = broadcast(yes, shape);
  return make<arith::SelectOp>(condition, yes, broadcast(no, shape));
}

Value Arithmetic::convert(Value x, Type element, bool fromUnsigned, bool toUnsigned) {
  if (elementOf(x) == element)
    return x;
  if (element.isInteger(1)) {
    Value zero = splatLike(x, 0);
    return isFloat(x) ? make<arith::CmpFOp>(arith::CmpFPredicate::UNE, x, zero)
                      : make<arith::CmpIOp>(arith::CmpIPredicate::ne, x, zero);
  }
  Type type = typeOf(x).clone(element);
  fromUnsigned |= elementOf(x).isInteger(1);
  if (isa<FloatType>(element)) {
    if (isFloat(x))
      return convertFloat(x, element);
    return fromUnsigned ? make<arith::UIToFPOp>(type, x) : make<arith::SIToFPOp>(type, x);
  }
  if (isFloat(x))
    return toUnsigned ? make<arith::FPToUIOp>(type, x) : make<arith::FPToSIOp>(type, x);
  if (element.getIntOrFloatBitWidth() < elementOf(x).getIntOrFloatBitWidth())
    return make<arith::TruncIOp>(type, x);
  return fromUnsigned ? make<arith::ExtUIOp>(type, x) : make<arith::ExtSIOp>(type, x);
}

Value Arithmetic::widen(Value x) {
  if (!isFloat(x) || bytesOf(elementOf(x)) >= 4)
    return x;
  if (auto number = dyn_cast_or_null<FloatAttr>(splatOf(x)))
    return splat(shapeOf(x), scalar(getF32Type(), number.getValueAsDouble()));
  return convertFloat(x, getF32Type());
}

Value Arithmetic::stretch(Value x, ArrayRef<int64_t> shape) {
  require(ArrayRef(broadcastShapes(shapeOf(x), shape)) == shape,
          "shape {0} does not broadcast to {1}", describe(shapeOf(x)), describe(shape));
  return broadcast(x, shape);
}

Value Arithmetic::positions(ArrayRef<int64_t> shape, int64_t axis) {
  return broadcast(make<IotaOp>(RankedTensorType::get(shape[axis], getI64Type())), shape, axis);
}

Value Arithmetic::viewAxis(Value x, int64_t axis, int64_t extent, AffineExpr index) {
  Shape shape(shapeOf(x));
  Indices indices = dims(rankOf(x));
  shape[axis] = extent;
  indices[axis] = index;
  return view(x, shape, indices);
}

Value Arithmetic::concat(ArrayRef<Value> parts, int64_t axis) {
  Shape shape(shapeOf(parts.front()));
  SmallVector<Value> filled;
  int64_t total = 0;
  for (Value part : parts) {
    if (rankOf(part) == std::ssize(shape))
      shape[axis] = shapeOf(part)[axis];
    require(shapeOf(part) == ArrayRef(shape), "shapes {0} and {1} must agree on every axis but {2}",
            describe(shapeOf(parts.front())), describe(shapeOf(part)), axis);
    requireSize(total += shape[axis], kMaxViewElements);
    if (shape[axis] > 0)
      filled.push_back(part);
  }
  if (filled.size() < 2)
    return filled.empty() ? parts.front() : filled.front();
  require(std::ssize(filled) <= kMaxConcatSources,
          "joining {0} tensors is past the limit of {1}; join fewer, or use a scan output",
          filled.size(), kMaxConcatSources);
  shape[axis] = total;
  return make<ConcatOp>(typeOf(parts.front()).clone(checked(shape)), filled, axis);
}

Value Arithmetic::extreme(Combiner kind, Value x, ArrayRef<int64_t> axes, bool isUnsigned) {
  if (elementOf(x).isInteger(1))
    return less(0, reduce(kind, convert(x, getI32Type()), axes));
  if (!isUnsigned)
    return reduce(kind, x, axes);
  return flipTopBit(reduce(kind, flipTopBit(x), axes));
}

Value Arithmetic::flipTopBit(Value x) {
  return make<arith::XOrIOp>(x, splat(shapeOf(x), identityOf(Combiner::Max, elementOf(x))));
}

Value Arithmetic::locate(Value x, Value best, Value indices, ArrayRef<int64_t> axes, bool last) {
  Value found = equal(x, unreduce(best, shapeOf(x), axes));
  if (isFloat(x))
    found = any(found, isNan(x));
  Combiner kind = last ? Combiner::Max : Combiner::Min;
  return reduce(kind, select(found, indices, splat(shapeOf(x), identityOf(kind, getI64Type()))),
                axes);
}

Value Arithmetic::gather(Value x, ArrayRef<AffineExpr> at, int64_t extent, Value indices) {
  require(extent > 0 || countOf(indices) == 0, "cannot pick from an empty axis");
  Shape shape(shapeOf(indices));
  shape.push_back(extent);
  return make<GatherOp>(typeOf(indices).clone(elementOf(x)), view(x, shape, at), indices);
}

Value Arithmetic::take(Value x, int64_t axis, Value indices) {
  Shape shape(shapeOf(x));
  int64_t extent = shape[axis], added = rankOf(indices);
  shape.insert(shape.erase(shape.begin() + axis), shapeOf(indices).begin(), shapeOf(indices).end());
  Indices at;
  for (int64_t i : llvm::seq(rankOf(x)))
    at.push_back(dim(i < axis ? i : i == axis ? std::ssize(shape) : i - 1 + added));
  auto uniform = dyn_cast_or_null<IntegerAttr>(splatOf(indices));
  if (!uniform || countOf(indices) == 0)
    return gather(x, at, extent, broadcast(indices, shape, axisRange(axis, axis + added)));
  int64_t index = uniform.getInt();
  require(-extent <= index && index < extent, "index {0} is out of range for an axis of size {1}",
          index, extent);
  at[axis] = getAffineConstantExpr(index < 0 ? index + extent : index);
  return view(x, shape, at);
}

} // namespace rx::import
