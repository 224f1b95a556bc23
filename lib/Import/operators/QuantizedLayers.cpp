// ONNX Runtime's operators on 8-bit tensors. Each dequantizes, does what the float operator does,
// and quantizes.

#include "Quantization.h"
#include "Reduction.h"
#include "Schemas.h"
#include "sizes/Arrange.h"
#include "sizes/CarrySizes.h"

namespace rx::import {
namespace {

/// Input `index`, by the scale and zero point that follow it.
TypedValue floatsOf(Node &n, size_t index) {
  return {dequantize(n, n.typedInput(index), Scaling::perTensor(n, index + 1)),
          onnx::TensorProto::FLOAT};
}

/// By the scale and zero point from input `index` on, to the type of input `like`.
Value finish(Node &n, Value y, size_t index, size_t like = 0) {
  return quantize(n, y, Scaling::perTensor(n, index), n.typeOfInput(like));
}

/// What the float operator `name` makes of `inputs`, with this node's attributes.
Value buildAs(Node &n, StringRef name, ArrayRef<TypedValue> inputs) {
  Node other = n.withInputs(inputs);
  return findOperator(name, newestOpset())->build(other).front();
}

Results unary(Node &n, StringRef name) { return finish(n, buildAs(n, name, floatsOf(n, 0)), 3); }

Results binary(Node &n, StringRef name) {
  return finish(n, buildAs(n, name, {floatsOf(n, 0), floatsOf(n, 3)}), 6);
}

Results pool(Node &n, StringRef name) {
  if (!n.getInt("channels_last"))
    return unary(n, name);
  int64_t last = rankOf(n.inputOfRank(0, 3)) - 1;
  Shape toFirst = axisRange(0, last), toLast = axisRange(2, last + 1);
  toFirst.insert(toFirst.begin() + 1, last);
  toLast.insert(toLast.begin(), 0);
  toLast.push_back(1);
  TypedValue x = floatsOf(n, 0);
  x.value = n.transpose(x.value, toFirst);
  return finish(n, n.transpose(buildAs(n, name, x), toLast), 3);
}

Results softmaxOfBytes(Node &n) {
  Value x = floatsOf(n, 0).value;
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(x));
  return finish(n, softmax(n, x, axisRange(axis, n.getInt("opset") < 13 ? rankOf(x) : axis + 1)),
                3);
}

Results where(Node &n) {
  require(elementOf(n.input(0)).isInteger(1), "the condition must be bool");
  return finish(n, buildAs(n, "Where", {n.typedInput(0), floatsOf(n, 1), floatsOf(n, 4)}), 7, 1);
}

Results concat(Node &n) {
  size_t count = n.inputs().size();
  require(count % 3 == 2, "each tensor needs a scale and a zero point");
  SmallVector<Value> parts;
  for (size_t index = 2; index < count; index += 3)
    parts.push_back(floatsOf(n, index).value);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(parts.front()));
  Value joined =
      bySizes(n, parts, [&](ArrayRef<Value> sized) { return concatenate(n, sized, axis); });
  return finish(n, joined, 0, 1);
}

constexpr StringLiteral kUnary = "X:T x_scale:F x_zero:T? y_scale:F y_zero:T?";
constexpr StringLiteral kBinary =
    "A:T a_scale:F a_zero:T? B:T b_scale:F b_zero:T? y_scale:F y_zero:T?";

constexpr Operator kOperators[] = {
    {"com.microsoft.QLinearAdd", 1, [](Node &n) { return binary(n, "Add"); }, {kBinary, "Y:T"}},
    {"com.microsoft.QLinearAveragePool",
     1,
     [](Node &n) { return pool(n, "AveragePool"); },
     {kUnary, "Y:T",
      "auto_pad:string ceil_mode:int channels_last:int count_include_pad:int "
      "kernel_shape:ints! pads:ints strides:ints"}},
    {"com.microsoft.QLinearConcat",
     1,
     concat,
     {"y_scale:F y_zero:T inputs:T1*", "Y:T", "axis:int!"}},
    {"com.microsoft.QLinearGlobalAveragePool",
     1,
     [](Node &n) { return pool(n, "GlobalAveragePool"); },
     {kUnary, "Y:T", "channels_last:int"}},
    {"com.microsoft.QLinearLeakyRelu",
     1,
     [](Node &n) { return unary(n, "LeakyRelu"); },
     {kUnary, "Y:T", "alpha:float=0.01"}},
    {"com.microsoft.QLinearMul", 1, [](Node &n) { return binary(n, "Mul"); }, {kBinary, "Y:T"}},
    {"com.microsoft.QLinearSigmoid",
     1,
     [](Node &n) { return unary(n, "Sigmoid"); },
     {kUnary, "Y:T"}},
    {"com.microsoft.QLinearSoftmax", 1, softmaxOfBytes, {kUnary, "Y:T", "axis:int=-1 opset:int!"}},
    {"com.microsoft.QLinearWhere",
     1,
     where,
     {"condition:T1 A:T a_scale:F a_zero:T B:T b_scale:F b_zero:T y_scale:F y_zero:T", "Y:T"}},
};

} // namespace

ArrayRef<Operator> quantizedLayerOperators() { return kOperators; }

} // namespace rx::import
