#include "Operators.h"

namespace rx::import {
namespace {

Results constant(Node &n) {
  if (const onnx::AttributeProto *value = n.find("value"))
    return n.constant(n.load(value->t()));
  if (n.find("value_int"))
    return n.constant({}, n.getInt("value_int"));
  if (n.find("value_float"))
    return n.constant({}, n.getFloat("value_float"), n.getF32Type());
  if (const onnx::AttributeProto *list = n.find("value_ints"))
    return n.constant(list->ints_size(), n.getInts("value_ints"));
  const onnx::AttributeProto *list = n.find("value_floats");
  require(list, "it needs a dense, numeric value");
  std::vector<double> values(list->floats().begin(), list->floats().end());
  return n.constant(std::ssize(values), values, n.getF32Type());
}

Results constantOfShape(Node &n) {
  Shape shape = n.knownInts(0);
  requireShape(shape);
  const onnx::AttributeProto *attribute = n.find("value");
  if (!attribute)
    return n.splat(shape, n.getF32FloatAttr(0));
  Value value = n.constant(n.load(attribute->t()));
  require(countOf(value) == 1, "value has shape {0}, but must have one element",
          describe(shapeOf(value)));
  return n.splat(shape, splatOf(value));
}

Results shape(Node &n) {
  ArrayRef<int64_t> all = shapeOf(n.input(0));
  int64_t rank = std::ssize(all);
  auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t start = bound(n.getInt("start")), end = n.find("end") ? bound(n.getInt("end")) : rank;
  ArrayRef<int64_t> sizes = all.slice(start, std::max(start, end) - start);
  return n.constant(std::ssize(sizes), sizes);
}

double rangeLength(Node &n) {
  if (isFloat(n.input(0))) {
    double length = (n.knownFloats(1)[0] - n.knownFloats(0)[0]) / n.knownFloats(2)[0];
    return std::ceil(length);
  }
  auto wide = [&](size_t index) { return APInt(128, n.knownInt(index), /*isSigned=*/true); };
  if (wide(2).isZero())
    return NAN;
  return llvm::APIntOps::RoundingSDiv(wide(1) - wide(0), wide(2), APInt::Rounding::UP)
      .signedRoundToDouble();
}

Results range(Node &n) {
  Value start = n.scalarInput(0), delta = n.scalarInput(2);
  n.scalarInput(1);
  double length = rangeLength(n);
  require(length <= kMaxElements, "the range does not end within {0} elements", kMaxElements);
  Value steps =
      n.convert(n.positions(static_cast<int64_t>(std::max(length, 0.0)), 0), elementOf(start));
  if (splatOf(delta) != n.scalar(elementOf(delta), 1))
    steps = n.mul(steps, delta);
  return splatOf(start) == n.scalar(elementOf(start), 0) ? steps : n.add(steps, start);
}

Results eyeLike(Node &n) {
  ArrayRef<int64_t> shape = shapeOf(n.input(0));
  require(shape.size() == 2, "shape {0} must be a matrix", describe(shape));
  auto type = static_cast<DataType>(n.find("dtype") ? n.getInt("dtype") : n.typeOfInput(0));
  Value one = n.castTo({n.splat({}, n.getBoolAttr(true)), onnx::TensorProto::BOOL}, type);
  AffineExpr above = n.dim(1) - n.dim(0) - std::clamp(n.getInt("k"), -shape[0], shape[1]);
  return n.view(one, shape, {}, {above, -above});
}

constexpr Operator kOperators[] = {
    {"Constant", 1, constant},
    {"ConstantOfShape", 9, constantOfShape},
    {"EyeLike", 9, eyeLike},
    {"Range", 11, range},
    {"Shape", 1, shape},
    {"Size", 1, [](Node &n) -> Results { return n.constant({}, countOf(n.input(0))); }},
};

} // namespace

ArrayRef<Operator> generatorOperators() { return kOperators; }

} // namespace rx::import
