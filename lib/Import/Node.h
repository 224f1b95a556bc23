#pragma once

#include "Constants.h"
#include "NarrowTypes.h"

namespace onnx {
class OpSchema;
} // namespace onnx

namespace rx::import {
class Draws;
class TrueSizes;

/// An ONNX value. A 16-bit float is held as f32 and a narrow format as i8, so `type` can say more
/// than `value` does.
struct TypedValue {
  Value value;
  DataType type = onnx::TensorProto::UNDEFINED;
  /// A sequence has these in place of a `value`.
  std::shared_ptr<const SmallVector<Value>> elements;
  /// An optional that is not empty is its element.
  bool isEmptyOptional = false;

  static TypedValue sequenceOf(ArrayRef<Value> elements, DataType type) {
    return {Value(), type, std::make_shared<SmallVector<Value>>(elements)};
  }
  bool exists() const { return value || elements || isEmptyOptional; }
  ArrayRef<Value> tensors() const {
    return elements ? ArrayRef(*elements) : ArrayRef(&value, value ? 1 : 0);
  }
};

using TypedValues = SmallVector<TypedValue, 2>;

/// The ops of `block` that follow `last`; all if that is null.
inline auto opsAfter(Block &block, Operation *last) {
  return llvm::make_range(last ? ++last->getIterator() : block.begin(), block.end());
}

/// Arithmetic that knows which sizes depend on data.
struct SizedBuilder : Arithmetic {
  SizedBuilder(const Arithmetic &builder, TrueSizes &sizes) : Arithmetic(builder), sizes(sizes) {}

  TrueSizes &sizes;
};

/// What a builder sees of a node whose attributes and element types fit its schema.
class Node : public SizedBuilder {
public:
  using LoadTensor = function_ref<StoredTensor(const onnx::TensorProto &)>;
  using ImportGraph =
      function_ref<TypedValues(const onnx::GraphProto &, ArrayRef<TypedValue>, Block *)>;

  Node(const Arithmetic &builder, const onnx::NodeProto &proto, const onnx::OpSchema &schema,
       ArrayRef<TypedValue> operands, Constants &constants, TrueSizes &sizes, Draws &draws,
       LoadTensor load, ImportGraph importGraph)
      : SizedBuilder(builder, sizes), operands(operands), constants(constants), draws(draws),
        load(load), proto(proto), schema(schema), importGraph(importGraph) {}

  /// This node with other operands. It must not have more than it had.
  Node withInputs(ArrayRef<TypedValue> inputs) const {
    return {*this, proto, schema, inputs, constants, sizes, draws, load, importGraph};
  }

  /// The opset in which the operator last changed.
  int version() const;

  bool has(size_t index) const { return index < operands.size() && operands[index].value; }
  Value input(size_t index) const;
  /// Refuses a rank below `least`.
  Value inputOfRank(size_t index, int64_t least) const;
  /// Refuses all but one element, and gives it rank 0.
  Value scalarInput(size_t index);
  SmallVector<Value> inputs() const;
  ArrayRef<Value> sequence(size_t index) const;
  TypedValue typedInput(size_t index) const { return {input(index), typeOfInput(index)}; }
  DataType typeOfInput(size_t index) const { return operands[index].type; }
  bool isUnsigned(size_t index = 0) const { return import::isUnsigned(typeOfInput(index)); }
  bool hasBoundedInput() const;
  /// Of that output if it has a name, or else of the first that has.
  StringRef outputName(size_t output = 0) const;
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

  /// Builds the graph in attribute `name`, on these inputs.
  TypedValues expand(StringRef name, ArrayRef<TypedValue> inputs) {
    return importGraph(get(name).g(), inputs, getInsertionBlock());
  }

  TypedValues operands;
  Constants &constants;
  Draws &draws;
  LoadTensor load;
  /// Set where the inputs' types do not imply that of the first output.
  std::optional<DataType> resultType;
  /// Stands for the builder's results where those are not all tensors of the types implied.
  std::optional<TypedValues> typedResults;

private:
  const onnx::AttributeProto &get(StringRef name) const;
  std::string describeInput(size_t index) const;
  reference::Tensor known(size_t index);

  const onnx::NodeProto &proto;
  const onnx::OpSchema &schema;
  ImportGraph importGraph;
};

/// Counts a negative `axis` from the end. Refuses one that does not exist.
int64_t resolveAxis(int64_t axis, int64_t rank);
/// Also refuses an axis that repeats.
Shape resolveAxes(ArrayRef<int64_t> axes, int64_t rank);

} // namespace rx::import
