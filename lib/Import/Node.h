#pragma once

#include "Constants.h"
#include "NarrowTypes.h"

namespace onnx {
class OpSchema;
} // namespace onnx

namespace rx::import {

/// An ONNX value. A 16-bit float is held as f32 and a narrow format as i8, so `type` can say more
/// than `value` does.
struct TypedValue {
  Value value;
  DataType type = onnx::TensorProto::UNDEFINED;
  /// A sequence has these in place of a `value`.
  std::shared_ptr<const SmallVector<Value>> elements;

  bool exists() const { return value || elements; }
};

/// What a builder sees of a node whose attributes and element types fit its schema.
class Node : public Arithmetic {
public:
  using LoadTensor = function_ref<StoredTensor(const onnx::TensorProto &)>;

  Node(const Arithmetic &builder, const onnx::NodeProto &proto, const onnx::OpSchema &schema,
       ArrayRef<TypedValue> inputs, Constants &constants, LoadTensor load)
      : Arithmetic(builder), load(load), proto(proto), schema(schema), typedInputs(inputs),
        constants(constants) {}

  /// This node with other operands. It must not have more than it had.
  Node withInputs(ArrayRef<TypedValue> inputs) const {
    return {*this, proto, schema, inputs, constants, load};
  }

  /// The opset in which the operator last changed.
  int version() const;

  bool has(size_t index) const { return index < typedInputs.size() && typedInputs[index].value; }
  Value input(size_t index) const;
  /// Refuses a rank below `least`.
  Value inputOfRank(size_t index, int64_t least) const;
  /// Refuses all but one element, and gives it rank 0.
  Value scalarInput(size_t index);
  SmallVector<Value> inputs() const;
  ArrayRef<Value> sequence(size_t index) const;
  TypedValue typedInput(size_t index) const { return {input(index), typeOfInput(index)}; }
  DataType typeOfInput(size_t index) const { return typedInputs[index].type; }
  bool isUnsigned(size_t index = 0) const { return import::isUnsigned(typeOfInput(index)); }
  int outputCount() const { return proto.output_size(); }
  bool wants(int output) const { return output < outputCount() && !proto.output(output).empty(); }

  /// The node's attribute, or else the schema's default, or else null.
  const onnx::AttributeProto *find(StringRef name) const;
  int64_t getInt(StringRef name) const { return get(name).i(); }
  double getFloat(StringRef name) const { return get(name).f(); }
  DataType getType(StringRef name) const;
  /// Refuses any value but `choices`.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices) const;
  /// Empty if absent.
  Shape getInts(StringRef name) const;

  /// The elements of an input that must be known now. Empty if absent.
  Shape knownInts(size_t index);
  std::vector<double> knownFloats(size_t index);
  int64_t knownInt(size_t index);
  /// For a list that was attribute `name` before it became input `index`.
  Shape knownInts(StringRef name, size_t index) {
    return find(name) ? getInts(name) : knownInts(index);
  }

  Value constant(const StoredTensor &tensor);
  Value constant(ArrayRef<int64_t> shape, ArrayRef<int64_t> values);
  Value constant(ArrayRef<int64_t> shape, ArrayRef<double> values, Type element);
  /// Rounds as ONNX's Cast does, and declares that the result has type `to`.
  Value castTo(TypedValue x, DataType to, Rounding rounding = {});
  /// The codes of a narrow float format as f32; any other value as it is.
  Value decode(TypedValue x);

  LoadTensor load;
  /// Set where the inputs' types do not imply that of the first output.
  std::optional<DataType> resultType;
  /// Set where a builder's results are the elements of one output.
  bool makesSequence = false;

private:
  const onnx::AttributeProto &get(StringRef name) const;
  std::string describeInput(size_t index) const;
  reference::Tensor known(size_t index);

  const onnx::NodeProto &proto;
  const onnx::OpSchema &schema;
  ArrayRef<TypedValue> typedInputs;
  Constants &constants;
};

/// Counts a negative `axis` from the end. Refuses one that does not exist.
int64_t resolveAxis(int64_t axis, int64_t rank);
/// Also refuses an axis that repeats.
Shape resolveAxes(ArrayRef<int64_t> axes, int64_t rank);

} // namespace rx::import
