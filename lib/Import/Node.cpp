#include "Node.h"

#include "sizes/TrueSizes.h"

#include "onnx/defs/schema.h"

namespace rx::import {

int64_t resolveAxis(int64_t axis, int64_t rank) {
  require(-rank <= axis && axis < rank, "axis {0} does not exist in a tensor of rank {1}", axis,
          rank);
  return axis < 0 ? axis + rank : axis;
}

Shape resolveAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Shape resolved;
  for (int64_t axis : axes) {
    require(!llvm::is_contained(resolved, resolveAxis(axis, rank)), "axis {0} is listed twice",
            axis);
    resolved.push_back(resolveAxis(axis, rank));
  }
  return resolved;
}

int Node::version() const { return schema.SinceVersion(); }

std::string Node::describeInput(size_t index) const {
  return llvm::formatv("operand '{0}'", proto.input(static_cast<int>(index)));
}

Value Node::input(size_t index) const {
  require(has(index), "input {0} is missing", index);
  return operands[index].value;
}

Value Node::inputOfRank(size_t index, int64_t least) const {
  Value value = input(index);
  require(rankOf(value) >= least, "{0} has shape {1}, but needs a rank of at least {2}",
          describeInput(index), describe(shapeOf(value)), least);
  return value;
}

Value Node::scalarInput(size_t index) {
  Value value = input(index);
  require(countOf(value) == 1, "{0} has shape {1}, but must be a scalar", describeInput(index),
          describe(shapeOf(value)));
  if (TypedAttr number = splatOf(value))
    return splat({}, number);
  return reshape(value, {});
}

ArrayRef<Value> Node::sequence(size_t index) const {
  require(bool(operands[index].elements), "{0} is not a sequence", describeInput(index));
  return *operands[index].elements;
}

SmallVector<Value> Node::inputs() const {
  SmallVector<Value> values;
  for (size_t index : llvm::seq(operands.size()))
    values.push_back(input(index));
  return values;
}

bool Node::hasBoundedInput() const {
  return llvm::any_of(operands, [&](const TypedValue &x) { return sizes.isBounded(x.value); });
}

StringRef Node::outputName(size_t output) const {
  if (wants(static_cast<int>(output)))
    return proto.output(static_cast<int>(output));
  auto named = llvm::find_if(proto.output(), [](StringRef name) { return !name.empty(); });
  return named == proto.output().end() ? StringRef() : *named;
}

const onnx::AttributeProto *Node::find(StringRef name) const {
  auto declared = schema.attributes().find(name.str());
  if (declared == schema.attributes().end())
    return nullptr;
  for (const onnx::AttributeProto &attribute : proto.attribute())
    if (attribute.name() == name)
      return &attribute;
  const onnx::AttributeProto &fallback = declared->second.default_value;
  return fallback.has_type() ? &fallback : nullptr;
}

const onnx::AttributeProto &Node::get(StringRef name) const {
  // An attribute that a later opset added reads as zero, which is the older behaviour.
  const onnx::AttributeProto *attribute = find(name);
  return attribute ? *attribute : onnx::AttributeProto::default_instance();
}

DataType Node::getType(StringRef name) const {
  require(llvm::isInt<32>(getInt(name)), "element type {0} does not exist", getInt(name));
  return static_cast<DataType>(getInt(name));
}

StringRef Node::getChoice(StringRef name, ArrayRef<StringRef> choices) const {
  StringRef value = find(name) ? StringRef(get(name).s()) : choices.front();
  require(llvm::is_contained(choices, value), "{0} '{1}' is not supported; use one of {2}", name,
          value, llvm::join(choices, ", "));
  return value;
}

Shape Node::getInts(StringRef name) const {
  return {get(name).ints().begin(), get(name).ints().end()};
}

reference::Tensor Node::known(size_t index) {
  if (!has(index))
    return {};
  return concerning(describeInput(index), [&] {
    requireListLength(countOf(input(index)));
    return constants.demand(input(index));
  });
}

Shape Node::knownInts(size_t index) {
  reference::Tensor tensor = known(index);
  Shape values(ArrayRef(tensor.ints));
  for (double value : tensor.floats) {
    require(std::abs(value) <= kMaxElements, "{0} is not a size", value);
    values.push_back(static_cast<int64_t>(value));
  }
  return values;
}

std::vector<double> Node::knownFloats(size_t index) { return known(index).floats; }

int64_t Node::knownInt(size_t index) {
  scalarInput(index);
  return knownInts(index).front();
}

Value Node::constant(const StoredTensor &tensor) {
  resultType = tensor.dataType;
  return widen(constants.make(*this, tensor, proto.output(0)));
}

Value Node::constant(ArrayRef<int64_t> shape, ArrayRef<int64_t> values) {
  reference::Tensor tensor{RankedTensorType::get(shape, getI64Type()), {}, values.vec()};
  return constants.make(*this, tensor, proto.output(0));
}

Value Node::constant(ArrayRef<int64_t> shape, ArrayRef<double> values, Type element) {
  reference::Tensor tensor{RankedTensorType::get(shape, element), values.vec(), {}};
  return constants.make(*this, tensor, proto.output(0));
}

Value Node::decode(TypedValue x) {
  const NarrowFormat *format = narrowFormatOf(x.type);
  return format && format->isFloat() ? decodeFloat(*this, x.value, *format) : x.value;
}

Value Node::castTo(TypedValue x, DataType to, Rounding rounding) {
  resultType = to;
  const NarrowFormat *format = narrowFormatOf(to);
  Value numbers = decode(x);
  bool fromUnsigned = import::isUnsigned(x.type);
  if (!format)
    return widen(
        convert(numbers, storedTypeOf(getContext(), to), fromUnsigned, import::isUnsigned(to)));
  if (!format->isFloat())
    return fromLowBits(*this, convert(numbers, getI32Type(), fromUnsigned), *format);
  if (!isFloat(numbers))
    numbers = convert(numbers, bytesOf(elementOf(numbers)) < 4 ? getF32Type() : getF64Type(),
                      fromUnsigned);
  return encodeFloat(*this, numbers, *format, rounding);
}

} // namespace rx::import
