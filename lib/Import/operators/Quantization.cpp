#include "Quantization.h"

namespace rx::import {
using Proto = onnx::TensorProto;

Value numbersOf(Node &n, TypedValue x) {
  // Bytes that are zero mean 0, except as a power of two.
  if (auto code = dyn_cast_or_null<IntegerAttr>(splatOf(x.value));
      code && code.getValue().isZero() && x.type != Proto::FLOAT8E8M0)
    return n.splat(shapeOf(x.value), n.getF32FloatAttr(0));
  return n.convert(n.decode(x), n.getF32Type(), isUnsigned(x.type));
}

Value zeroPoint(Node &n, size_t index) {
  if (!n.has(index))
    return {};
  Value zero = numbersOf(n, n.typedInput(index));
  return splatOf(zero) == n.getF32FloatAttr(0) ? Value() : zero;
}

Scaling Scaling::perTensor(Node &n, size_t index) {
  Value scale = n.scalarInput(index);
  require(isFloat(scale), "a scale must be a float");
  if (n.has(index + 1))
    n.scalarInput(index + 1);
  Value zero = zeroPoint(n, index + 1);
  return {n.convert(scale, n.getF32Type()), zero ? n.reshape(zero, {}) : zero};
}

Value repeatBlocks(Node &n, Value x, ArrayRef<int64_t> shape, int64_t axis, int64_t block) {
  Shape blocks(shape);
  block = std::min(block, std::max<int64_t>(shape[axis], 1));
  blocks[axis] = llvm::divideCeilSigned(shape[axis], block);
  require(shapeOf(x) == ArrayRef(blocks),
          "blocks of {0} along axis {1} of {2} need scales and zero points of shape {3}, not {4}",
          block, axis, describe(shape), describe(blocks), describe(shapeOf(x)));
  return n.viewAxis(x, axis, shape[axis], n.dim(axis).floorDiv(block));
}

Value dequantize(Node &n, TypedValue x, Scaling scaling) {
  Value numbers = numbersOf(n, x);
  return n.mul(scaling.zero ? n.sub(numbers, scaling.zero) : numbers, scaling.scale);
}

Value roundTo(Node &n, Value x, Value zero, DataType to, bool saturates) {
  ElementType element = hostTypeOf(to).element;
  require(element.kind != NumberKind::Bool && element.bits() <= (element.isFloat() ? 8 : 16) &&
              to != Proto::FLOAT8E8M0,
          "cannot quantize to {0}", nameOf(to));
  if (!element.isFloat())
    x = n.make<math::RoundEvenOp>(x);
  if (zero)
    x = n.add(x, n.convert(zero, elementOf(x)));
  if (element.isFloat())
    return n.castTo({x, Proto::FLOAT}, to, {saturates});
  double count = 1 << element.bits(), least = isUnsigned(to) ? 0 : -count / 2;
  n.resultType = to;
  return n.convert(n.min(n.max(x, least), least + count - 1), storedTypeOf(n.getContext(), to),
                   /*fromUnsigned=*/false, isUnsigned(to));
}

Value quantize(Node &n, Value x, Scaling scaling, DataType to) {
  return roundTo(n, n.div(x, scaling.scale), scaling.zero, to);
}

std::pair<Value, Scaling> quantizeDynamically(Node &n, Value x) {
  constexpr double kLargest = 255;
  Shape axes = axisRange(0, rankOf(x));
  Value least = n.min(n.reduce(Combiner::Min, x, axes), 0);
  Value range = n.sub(n.max(n.reduce(Combiner::Max, x, axes), 0), least);
  Value scale = n.div(n.select(n.equal(range, 0), 1, range), kLargest);
  Value zero = n.make<math::RoundEvenOp>(n.min(n.sub(0, n.div(least, scale)), kLargest));
  return {quantize(n, x, {scale, zero}, Proto::UINT8), {scale, zero}};
}

namespace {

/// The scale or the zero point of QuantizeLinear or DequantizeLinear, for each element of input 0.
Value spread(Node &n, Value parameter) {
  if (!parameter)
    return {};
  ArrayRef<int64_t> shape = shapeOf(n.input(0));
  int64_t block = n.getInt("block_size");
  require(block >= 0, "block_size {0} is negative", block);
  if (countOf(parameter) == 1 && (block == 0 || rankOf(parameter) != std::ssize(shape)))
    return n.reshape(parameter, {});
  int64_t axis = resolveAxis(n.find("axis") ? n.getInt("axis") : 1, std::ssize(shape));
  if (block > 0)
    return repeatBlocks(n, parameter, shape, axis, block);
  require(shapeOf(parameter) == ArrayRef(shape[axis]),
          "a scale or zero point of shape {0} does not fit axis {1} of {2}",
          describe(shapeOf(parameter)), axis, describe(shape));
  return n.broadcast(parameter, shape, axis);
}

Results quantizeLinear(Node &n) {
  DataType to = n.getType("output_dtype"), precision = n.getType("precision");
  require(!to || !n.has(2) || to == n.typeOfInput(2),
          "output_dtype {0} is not the zero point's type", nameOf(to));
  if (!to)
    to = n.has(2) ? n.typeOfInput(2) : Proto::UINT8;
  if (!precision)
    precision = n.typeOfInput(1) == Proto::INT32        ? Proto::DOUBLE
                : n.typeOfInput(1) == Proto::FLOAT8E8M0 ? Proto::FLOAT
                                                        : n.typeOfInput(1);
  require(isa<FloatType>(storedTypeOf(n.getContext(), precision)), "cannot divide in {0}",
          nameOf(precision));
  Value x = n.castTo(n.typedInput(0), precision);
  Value quotient = n.div(x, spread(n, n.castTo(n.typedInput(1), precision)));
  return roundTo(n, n.castTo({quotient, precision}, precision), spread(n, zeroPoint(n, 2)), to,
                 !n.find("saturate") || n.getInt("saturate"));
}

Results dequantizeLinear(Node &n) {
  DataType to = n.getType("output_dtype");
  if (!to)
    to = n.typeOfInput(1) == Proto::FLOAT8E8M0 ? Proto::FLOAT : n.typeOfInput(1);
  require(llvm::is_contained({Proto::FLOAT, Proto::FLOAT16, Proto::BFLOAT16}, to),
          "cannot dequantize to {0}", nameOf(to));
  n.resultType = to;
  Value scale = spread(n, numbersOf(n, n.typedInput(1)));
  return dequantize(n, n.typedInput(0), {scale, spread(n, zeroPoint(n, 2))});
}

Results dynamicQuantizeLinear(Node &n) {
  auto [y, scaling] = quantizeDynamically(n, n.input(0));
  return {y, scaling.scale, n.castTo({scaling.zero, Proto::FLOAT}, Proto::UINT8)};
}

constexpr Operator kOperators[] = {
    {"DequantizeLinear", 10, dequantizeLinear},
    {"DynamicQuantizeLinear", 11, dynamicQuantizeLinear},
    {"QuantizeLinear", 10, quantizeLinear},
    {"com.microsoft.DequantizeLinear",
     1,
     dequantizeLinear,
     {"x:T scale:F zero:T?", "y:F", "axis:int"}},
    {"com.microsoft.QuantizeLinear", 1, quantizeLinear, {"x:F scale:F zero:T?", "y:T", "axis:int"}},
};

} // namespace

ArrayRef<Operator> quantizationOperators() { return kOperators; }

} // namespace rx::import
