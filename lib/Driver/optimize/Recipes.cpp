// Each casts wherever eager PyTorch rounds, so that the two give nearly the same bits.
#include "Recipes.h"

#include <onnx/defs/parser.h>

#include <map>

namespace rx {
namespace {

using Texts = std::map<std::string_view, std::string, std::less<>>;

// $T is the type and $C its code. $W is a row's width, $D twice that, $H its heads, $B the batch.
// No epsilon is negative, but `verify` draws any.
const std::string kNorm = R"(
  wide = Cast<to = 1>(sum)
  squares = Mul(wide, wide)
  axes = Constant<value_ints = [1]>()
  mean = ReduceMean(squares, axes)
  least = Abs(epsilon)
  padded = Add(mean, least)
  root = Sqrt(padded)
  scale = Reciprocal(root)
  scaled = Mul(wide, scale)
  normal = Cast<to = $C>(scaled)
  y = Mul(normal, weight)
})";

const std::string kGate = R"(
  wide = Cast<to = 1>(gate)
  sigmoid = Sigmoid(wide)
  silu = Mul(wide, sigmoid)
  rounded = Cast<to = $C>(silu)
  y = Mul(rounded, up)
})";

const std::string kRotary = R"(
  wide = Cast<to = 1>(x)
  first, second = Split<axis = -1, num_outputs = 2>(wide)
  negated = Neg(second)
  turned = Concat<axis = -1>(negated, first)
  wide_cos = Cast<to = 1>(cos)
  wide_sin = Cast<to = 1>(sin)
  along = Mul(wide, wide_cos)
  across = Mul(turned, wide_sin)
  rounded_along = Cast<to = $C>(along)
  rounded_across = Cast<to = $C>(across)
  y = Add(rounded_along, rounded_across)
})";

const Texts kGraphs = {
    {"rms_norm",
     "($T[rows, $W] sum, $T[$W] weight, float[1] epsilon) => ($T[rows, $W] y) {" + kNorm},
    {"add_rms_norm", R"(
($T[rows, $W] x, $T[rows, $W] residual, $T[$W] weight, float[1] epsilon)
    => ($T[rows, $W] y, $T[rows, $W] sum) {
  wide_x = Cast<to = 1>(x)
  wide_residual = Cast<to = 1>(residual)
  exact = Add(wide_x, wide_residual)
  sum = Cast<to = $C>(exact))" +
                         kNorm},
    {"silu_mul", "($T[rows, $W] gate, $T[rows, $W] up) => ($T[rows, $W] y) {" + kGate},
    {"silu_and_mul", R"(
($T[rows, $D] x) => ($T[rows, $W] y) {
  gate, up = Split<axis = 1, num_outputs = 2>(x))" +
                         kGate},
    {"rotary", R"(
($T[rows, $H, $W] x, $T[rows, 1, $W] cos, $T[rows, 1, $W] sin) => ($T[rows, $H, $W] y) {)" +
                   kRotary},
    {"batched_rotary", R"(
($T[$B, rows, $H, $W] x, $T[rows, 1, $W] cos, $T[rows, 1, $W] sin)
    => ($T[$B, rows, $H, $W] y) {)" +
                           kRotary},
};

/// From NumPy's name to ONNX's name and code.
const std::map<std::string_view, std::pair<std::string, int>> kTypes = {
    {"float32", {"float", onnx::TensorProto::FLOAT}},
    {"float16", {"float16", onnx::TensorProto::FLOAT16}},
    {"bfloat16", {"bfloat16", onnx::TensorProto::BFLOAT16}}};

} // namespace

std::string Recipe::label() const {
  std::string text = name + '-' + type;
  for (int64_t extent : row)
    text += toText('-', extent);
  return text;
}

bool isRecipeType(std::string_view type) { return kTypes.contains(type); }

Result<std::string> modelOf(const Recipe &recipe) {
  const auto &[type, code] = kTypes.at(recipe.type);
  std::string text =
      R"(<ir_version: 10, opset_import: ["": 21]> )" + recipe.name + ' ' + kGraphs.at(recipe.name);
  for (const auto &[mark, value] : Texts{{"$T", type},
                                         {"$C", toText(code)},
                                         {"$B", toText(recipe.batch())},
                                         {"$H", toText(recipe.row[recipe.row.size() > 2 ? 1 : 0])},
                                         {"$W", toText(recipe.row.back())},
                                         {"$D", toText(2 * recipe.row.back())}})
    for (size_t at; (at = text.find(mark)) != std::string::npos;)
      text.replace(at, mark.size(), value);
  onnx::ModelProto model;
  if (auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK())
    return fail("cannot make ", recipe.label(), ": ", status.ErrorMessage());
  return model.SerializeAsString();
}

} // namespace rx
