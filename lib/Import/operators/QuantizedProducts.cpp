// Products of 8-bit tensors sum in int32, so they are exact until their results are scaled.

#include "Contraction.h"
#include "Convolution.h"
#include "Quantization.h"

namespace rx::import {
namespace {
using Proto = onnx::TensorProto;

/// A scale or a zero point of `x`, which may vary along `axis` alone if it is a vector, and
/// otherwise along any axis but `summed`.
Value alongAxis(Node &n, Value parameter, Value x, int64_t axis, int64_t summed) {
  if (countOf(parameter) == 1)
    return n.reshape(parameter, {});
  Shape shape(rankOf(x), 1), given(shapeOf(parameter));
  if (rankOf(parameter) == 1 && rankOf(x) > 1) {
    shape[axis] = countOf(parameter);
    parameter = n.reshape(parameter, shape);
  }
  shape.assign(shapeOf(x));
  shape[summed] = 1;
  require(broadcastShapes(shapeOf(parameter), shape) == shape,
          "a scale or zero point of shape {0} does not fit {1}", describe(given),
          describe(shapeOf(x)));
  return parameter;
}

/// An operand of a product, and the axis along which its scale and zero point may vary.
struct Quantized {
  TypedValue x;
  int64_t axis, summed;

  Value spread(Node &n, Value parameter) const {
    return alongAxis(n, parameter, x.value, axis, summed);
  }

  /// Minus `zero`, which may be null: i32, or f32 for a float format.
  Value centred(Node &n, TypedValue zero) const {
    ElementType element = hostTypeOf(x.type).element;
    require(element.bits() == 8 && element.kind != NumberKind::Bool, "cannot multiply {0}",
            nameOf(x.type));
    DataType type = element.isFloat() ? Proto::FLOAT : Proto::INT32;
    Value wide = n.castTo(x, type);
    if (zero.value && splatOf(zero.value) != n.getI8IntegerAttr(0))
      wide = n.sub(wide, spread(n, n.castTo(zero, type)));
    return wide;
  }
};

TypedValue optional(Node &n, size_t index) {
  return n.has(index) ? n.typedInput(index) : TypedValue();
}

Quantized rowsOf(TypedValue x) {
  int64_t rank = rankOf(x.value);
  require(rank > 0, "cannot multiply a scalar");
  return {x, std::max<int64_t>(rank - 2, 0), rank - 1};
}

Quantized columnsOf(TypedValue x) {
  Quantized rows = rowsOf(x);
  return {x, rows.summed, rows.axis};
}

/// The zero points may be null.
Value multiply(Node &n, const Quantized &a, TypedValue aZero, const Quantized &b,
               TypedValue bZero) {
  Value left = a.centred(n, aZero), right = b.centred(n, bZero);
  Type element = isFloat(left) ? elementOf(left) : elementOf(right);
  left = n.convert(left, element);
  Value sums = matMul(n, left, n.convert(right, element));
  n.resultType = isFloat(sums) ? Proto::FLOAT : Proto::INT32;
  return sums;
}

/// What one unit of the product of `a` and `b` stands for.
Value productScale(Node &n, const Quantized &a, Value aScale, const Quantized &b, Value bScale) {
  require(isFloat(aScale) && isFloat(bScale), "a scale must be a float");
  Value scale = n.mul(a.spread(n, n.convert(aScale, n.getF32Type())),
                      b.spread(n, n.convert(bScale, n.getF32Type())));
  // A vector's axis is missing from the product.
  Shape shape(shapeOf(scale));
  if (!shape.empty() && std::min(rankOf(a.x.value), rankOf(b.x.value)) == 1)
    shape.erase(shape.end() - (rankOf(a.x.value) == 1 ? 2 : 1));
  return n.reshape(scale, shape);
}

Value scaled(Node &n, Value sums, Value scale) {
  return n.mul(n.convert(sums, n.getF32Type()), scale);
}

/// To the scale and zero point in inputs `index` and `index + 1`.
Value requantize(Node &n, Value sums, Value scale, size_t index) {
  Scaling output = Scaling::perTensor(n, index);
  return roundTo(n, scaled(n, sums, n.div(scale, output.scale)), output.zero,
                 n.typedInput(index + 1).type);
}

Results matMulInteger(Node &n) {
  return multiply(n, rowsOf(n.typedInput(0)), optional(n, 2), columnsOf(n.typedInput(1)),
                  optional(n, 3));
}

Results qLinearMatMul(Node &n) {
  Quantized a = rowsOf(n.typedInput(0)), b = columnsOf(n.typedInput(3));
  Value sums = multiply(n, a, optional(n, 2), b, optional(n, 5));
  return requantize(n, sums, productScale(n, a, n.input(1), b, n.input(4)), 6);
}

Results qGemm(Node &n) {
  auto matrix = [&](size_t index, StringRef transposes) {
    TypedValue x = n.typedInput(index);
    require(rankOf(x.value) == 2, "shape {0} must be a matrix", describe(shapeOf(x.value)));
    if (n.getInt(transposes))
      x.value = n.transpose(x.value, {1, 0});
    return x;
  };
  Quantized a = rowsOf(matrix(0, "transA")), b = columnsOf(matrix(3, "transB"));
  Value sums = multiply(n, a, optional(n, 2), b, optional(n, 5));
  if (n.has(6))
    sums = n.add(sums, n.stretch(n.convert(n.input(6), elementOf(sums)), shapeOf(sums)));
  Value scale = n.mul(productScale(n, a, n.input(1), b, n.input(4)), n.getFloat("alpha"));
  if (n.has(7))
    return requantize(n, sums, scale, 7);
  n.resultType = Proto::FLOAT;
  return scaled(n, sums, scale);
}

/// The last step of an operator whose result has the type of `scale`, and whose bias may be absent.
Value addBias(Node &n, Value y, size_t scale, size_t bias) {
  require(!n.has(bias) || rankOf(y) > 0, "a scalar result takes no bias");
  n.resultType = n.typeOfInput(scale);
  y = n.convert(y, elementOf(n.input(scale)));
  return n.has(bias) ? n.add(y, n.stretch(n.input(bias), shapeOf(y).take_back())) : y;
}

Results matMulIntegerToFloat(Node &n) {
  Quantized a = rowsOf(n.typedInput(0)), b = columnsOf(n.typedInput(1));
  Value sums = multiply(n, a, optional(n, 4), b, optional(n, 5));
  return addBias(n, scaled(n, sums, productScale(n, a, n.input(2), b, n.input(3))), 2, 6);
}

Results dynamicQuantizeMatMul(Node &n) {
  auto [bytes, scaling] = quantizeDynamically(n, n.convert(n.input(0), n.getF32Type()));
  Quantized a = rowsOf({bytes, Proto::UINT8}), b = columnsOf(n.typedInput(1));
  TypedValue zero{n.castTo({scaling.zero, Proto::FLOAT}, Proto::UINT8), Proto::UINT8};
  Value sums = multiply(n, a, zero, b, optional(n, 3));
  return addBias(n, scaled(n, sums, productScale(n, a, scaling.scale, b, n.input(2))), 2, 4);
}

/// The zero points are inputs `xZero` and `wZero`.
Value convolveBytes(Node &n, size_t w, size_t xZero, size_t wZero) {
  n.inputOfRank(0, 3);
  n.inputOfRank(w, 3);
  if (n.has(xZero))
    n.scalarInput(xZero);
  require(!n.has(wZero) || rankOf(n.input(wZero)) <= 1, "the weights' zero point must be a vector");
  Value x = Quantized{n.typedInput(0), 0, 1}.centred(n, optional(n, xZero));
  return convolve(n, x, Quantized{n.typedInput(w), 0, 1}.centred(n, optional(n, wZero)));
}

Results qLinearConv(Node &n) {
  Value sums = addChannelBias(n, convolveBytes(n, 3, 2, 5), 8);
  require(rankOf(n.input(4)) <= 1, "the weights' scale must be a vector");
  return requantize(n, sums, n.mul(n.scalarInput(1), alongAxis(n, n.input(4), sums, 1, 0)), 6);
}

/// Input `index`, whose bytes hold `rows` of elements of `bits`, as uint8. Each row is padded to
/// `padded` elements, and then to a whole byte.
Value unpackRows(Node &n, size_t index, ArrayRef<int64_t> rows, int64_t length, int64_t padded) {
  int64_t bits = n.getInt("bits");
  require(bits == 2 || bits == 4 || bits == 8, "bits is {0}, but must be 2, 4 or 8", bits);
  Shape shape(rows);
  shape.push_back(llvm::divideCeilSigned(padded * bits, 8) * 8 / bits);
  requireSize(shape);
  Value x = n.input(index);
  require(n.typeOfInput(index) == Proto::UINT8 && countOf(x) * 8 == countOf(shape) * bits,
          "{0}{1} does not hold {2} elements of {3} bits", nameOf(n.typeOfInput(index)),
          describe(shapeOf(x)), describe(shape), bits);
  x = bits == 8 ? n.reshape(x, shape)
                : unpack(n, n.reshape(x, countOf(x)),
                         *NarrowFormat::named(bits == 2 ? "uint2" : "uint4"), shape);
  return n.viewAxis(x, std::ssize(rows), length, n.dim(std::ssize(rows)));
}

/// Unsigned elements without a zero point are centred on the middle of their range.
Value middleOfRange(Node &n) {
  return n.splat({}, n.scalar(n.getF32Type(), 1 << (n.getInt("bits") - 1)));
}

Results matMulNBits(Node &n) {
  require(n.getInt("weight_prepacked") == 0, "weights prepacked for CUDA are not supported");
  int64_t columns = n.getInt("N"), depth = n.getInt("K"), block = n.getInt("block_size");
  requireShape({columns, depth});
  require(block > 0 && block <= kMaxElements, "block_size {0} is not a size", block);
  Shape blocks = {columns, llvm::divideCeilSigned(depth, block)};
  Value weights = unpackRows(n, 1, columns, depth, blocks[1] * block);
  auto spread = [&](Value parameter) {
    require(countOf(parameter) == countOf(blocks),
            "scales or zero points {0} do not fit {1} blocks", describe(shapeOf(parameter)),
            describe(blocks));
    parameter = n.reshape(parameter, blocks);
    return n.has(4) ? n.take(parameter, 1, n.stretch(n.input(4), depth))
                    : repeatBlocks(n, parameter, {columns, depth}, 1, block);
  };
  Scaling scaling{spread(numbersOf(n, n.typedInput(2))), middleOfRange(n)};
  if (n.has(3))
    scaling.zero = spread(numbersOf(
        n, isFloat(n.input(3))
               ? n.typedInput(3)
               : TypedValue{unpackRows(n, 3, columns, blocks[1], blocks[1]), Proto::UINT8}));
  weights = n.transpose(dequantize(n, {weights, Proto::UINT8}, scaling), {1, 0});
  Value x = n.inputOfRank(0, 1);
  weights = n.convert(weights, elementOf(x));
  // Rounding each weight pays only on a matrix unit, which one row does not use.
  if (countOf(x) > depth) {
    x = asFactor(n, x);
    weights = asFactor(n, weights);
  }
  Value y = matMul(n, x, weights);
  return addBias(n, y, 2, 5);
}

Results gatherBlockQuantized(Node &n) {
  TypedValue table{n.inputOfRank(0, 1), n.typeOfInput(0)};
  bool isBytes = table.type == Proto::UINT8;
  if (isBytes) {
    int64_t length = shapeOf(table.value).back() * 8 / std::max<int64_t>(n.getInt("bits"), 1);
    table.value = unpackRows(n, 0, shapeOf(table.value).drop_back(), length, length);
  }
  ArrayRef<int64_t> shape = shapeOf(table.value);
  int64_t axis = resolveAxis(n.getInt("quantize_axis"), std::ssize(shape));
  int64_t block = n.getInt("block_size");
  require(block >= 0, "block_size {0} is negative", block);
  Shape blocks(shape);
  block = block == 0 ? kMaxElements : std::min(block, kMaxElements);
  blocks[axis] = llvm::divideCeilSigned(shape[axis], block);
  auto spread = [&](TypedValue parameter) {
    return repeatBlocks(n, n.stretch(numbersOf(n, parameter), blocks), shape, axis, block);
  };
  Scaling scaling{spread(n.typedInput(2)), isBytes ? middleOfRange(n) : Value()};
  if (n.has(3))
    scaling.zero = spread(isBytes ? TypedValue{unpackRows(n, 3, ArrayRef(blocks).drop_back(),
                                                          blocks.back(), blocks.back()),
                                               table.type}
                                  : n.typedInput(3));
  Value y = n.take(dequantize(n, table, scaling),
                   resolveAxis(n.getInt("gather_axis"), std::ssize(shape)), n.input(1));
  n.resultType = n.typeOfInput(2);
  return n.convert(y, elementOf(n.input(2)));
}

constexpr Operator kOperators[] = {
    {"ConvInteger", 10, [](Node &n) -> Results { return convolveBytes(n, 1, 2, 3); }},
    {"MatMulInteger", 10, matMulInteger},
    {"QLinearConv", 10, qLinearConv},
    {"QLinearMatMul", 10, qLinearMatMul},
    {"com.microsoft.DynamicQuantizeMatMul",
     1,
     dynamicQuantizeMatMul,
     {"A:F B:T b_scale:F b_zero_point:T? bias:F?", "Y:F"}},
    {"com.microsoft.GatherBlockQuantized",
     1,
     gatherBlockQuantized,
     {"data:T indices:I scales:F zero_points:T?", "output:F",
      "bits:int=4 block_size:int=128 gather_axis:int quantize_axis:int=1"}},
    {"com.microsoft.MatMulIntegerToFloat",
     1,
     matMulIntegerToFloat,
     {"A:T1 B:T2 a_scale:F b_scale:F a_zero_point:T1? b_zero_point:T2? bias:F?", "Y:F"}},
    {"com.microsoft.MatMulNBits",
     1,
     matMulNBits,
     {"A:F B:T1 scales:F zero_points:T2? g_idx:I? bias:F?", "Y:F",
      "K:int! N:int! accuracy_level:int bits:int=4 block_size:int! weight_prepacked:int"}},
    {"com.microsoft.QGemm",
     1,
     qGemm,
     {"A:T1 a_scale:F a_zero_point:T1 B:T2 b_scale:F b_zero_point:T2 C:I? y_scale:F? "
      "y_zero_point:T3?",
      "Y:T3", "alpha:float=1 transA:int transB:int"}},
};

} // namespace

ArrayRef<Operator> quantizedProductOperators() { return kOperators; }

} // namespace rx::import
