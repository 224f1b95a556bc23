#include "Schemas.h"

#include "onnx/shape_inference/implementation.h"
#include "llvm/ADT/StringSwitch.h"

namespace rx::import {

int64_t newestOpset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance()
      .Map()
      .at(onnx::ONNX_DOMAIN)
      .second;
}

static onnx::TypeProto typeProtoOf(TypedValue input) {
  onnx::TypeProto type;
  if (input.elements)
    type.mutable_sequence_type()->mutable_elem_type()->mutable_tensor_type()->set_elem_type(
        input.type);
  if (!input.value)
    return type;
  type.mutable_tensor_type()->set_elem_type(input.type);
  onnx::TensorShapeProto *shape = type.mutable_tensor_type()->mutable_shape();
  for (int64_t extent : shapeOf(input.value))
    shape->add_dim()->set_dim_value(extent);
  return type;
}

static SmallVector<StringRef> wordsOf(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return words;
}

static void declareAttribute(onnx::OpSchema &schema, StringRef word) {
  using Attribute = onnx::AttributeProto;
  bool isRequired = word.consume_back("!");
  auto [declaration, number] = word.split('=');
  auto [name, kind] = declaration.split(':');
  Attribute::AttributeType type = llvm::StringSwitch<Attribute::AttributeType>(kind)
                                      .Case("int", Attribute::INT)
                                      .Case("ints", Attribute::INTS)
                                      .Case("float", Attribute::FLOAT)
                                      .Case("floats", Attribute::FLOATS)
                                      .Case("string", Attribute::STRING);
  if (number.empty())
    schema.Attr(name.str(), "", type, isRequired);
  else if (type == Attribute::INT)
    schema.Attr(name.str(), "", type, int64_t{std::stoll(number.str())});
  else
    schema.Attr(name.str(), "", type, std::stof(number.str()));
}

static std::vector<std::string> typesOfClass(char initial) {
  if (initial == 'F')
    return onnx::OpSchema::all_float_types_ir4();
  if (initial == 'I')
    return {"tensor(int32)", "tensor(int64)"};
  return onnx::OpSchema::all_tensor_types_ir13();
}

static std::shared_ptr<onnx::OpSchema> declare(StringRef name, const Signature &signature) {
  auto schema = std::make_shared<onnx::OpSchema>();
  schema->SetName(name.str()).SinceVersion(1);
  llvm::StringSet<> types;
  auto parameter = [&](StringRef word) {
    auto option = word.consume_back("?") ? onnx::OpSchema::Optional : onnx::OpSchema::Single;
    if (word.consume_back("*"))
      option = onnx::OpSchema::Variadic;
    auto [port, type] = word.split(':');
    if (types.insert(type).second)
      schema->TypeConstraint(type.str(), typesOfClass(type.front()), "");
    return onnx::OpSchema::FormalParameter(port.str(), "", type.str(), option,
                                           /*is_homogeneous=*/option != onnx::OpSchema::Variadic);
  };
  for (auto [index, word] : llvm::enumerate(wordsOf(signature.inputs)))
    schema->Input(static_cast<int>(index), parameter(word));
  for (auto [index, word] : llvm::enumerate(wordsOf(signature.outputs)))
    schema->Output(static_cast<int>(index), parameter(word));
  for (StringRef word : wordsOf(signature.attributes))
    declareAttribute(*schema, word);
  schema->Finalize();
  return schema;
}

CheckedNode::CheckedNode(const onnx::NodeProto &node, const Signature &signature, int64_t opset,
                         ArrayRef<TypedValue> inputs)
    : node(node), opset(static_cast<int>(opset)) {
  if (!signature.outputs.empty())
    schema = (declared = declare(node.op_type(), signature)).get();
  else
    schema = onnx::OpSchemaRegistry::Schema(node.op_type(), this->opset,
                                            isDefaultDomain(node.domain()) ? "" : node.domain());
  require(schema, "opset {0} has no such operator", opset);
  schema->Verify(node);

  std::unordered_map<std::string, onnx::TypeProto *> typesByName;
  // The check wants a node that it may change, and copying attributes would copy constants.
  onnx::NodeProto ports;
  *ports.mutable_input() = node.input();
  *ports.mutable_output() = node.output();
  llvm::append_range(inputTypes, llvm::map_range(inputs, typeProtoOf));
  for (auto [name, type] : llvm::zip_equal(node.input(), inputTypes))
    typesByName[name] = &type;
  onnx::ShapeInferenceOptions options;
  onnx::shape_inference::InferenceContextImpl context(ports, typesByName, {}, {}, options);
  schema->CheckInputOutputType(context);
  for (size_t output : llvm::seq(context.getNumOutputs()))
    outputTypes.push_back(context.getOutputType(output)->tensor_type().elem_type());
}

void CheckedNode::forgetSize(size_t input, size_t axis) {
  inputTypes[input]
      .mutable_tensor_type()
      ->mutable_shape()
      ->mutable_dim(static_cast<int>(axis))
      ->clear_dim_value();
}

/// ONNX's definition of AffineGrid squeezes its rows without naming the axis, and so would lose a
/// batch of 1 too.
static onnx::FunctionProto keepingBatch(onnx::FunctionProto body) {
  for (onnx::NodeProto &node : *body.mutable_node())
    for (onnx::AttributeProto &branch : *node.mutable_attribute())
      if (branch.has_g())
        for (onnx::NodeProto &inner : *branch.mutable_g()->mutable_node())
          if (inner.op_type() == "Squeeze" && inner.input_size() == 1)
            inner.add_input("one_1d");
  return body;
}

onnx::FunctionProto CheckedNode::function() const {
  bool dependsOnNode = schema->HasContextDependentFunction();
  std::vector<int> versions = dependsOnNode ? schema->context_dependent_function_opset_versions()
                                            : schema->function_opset_versions();
  require(!versions.empty(), "it has no definition in opset {0}; export with a newer one", opset);
  // A body names its own opset, so one that was written for a later opset serves too.
  int version = std::max(opset, versions.front());
  if (node.op_type() == "AffineGrid")
    return keepingBatch(*schema->GetFunction(version));
  // This one takes bfloat16 from opset 13, but the loss in its body does so only from 22.
  if (node.op_type() == "SoftmaxCrossEntropyLoss" && opset >= 13)
    version = std::max(version, 22);
  if (!dependsOnNode)
    return *schema->GetFunction(version);
  onnx::FunctionProto body;
  onnx::FunctionBodyBuildContextImpl context(node, inputTypes);
  require(schema->BuildContextDependentFunction(context, body, version),
          "its definition does not cover these inputs and attributes");
  return body;
}

llvm::StringMap<const onnx::AttributeProto *> CheckedNode::defaultAttributes() const {
  llvm::StringMap<const onnx::AttributeProto *> defaults;
  for (const auto &[name, attribute] : schema->attributes())
    if (attribute.default_value.has_type())
      defaults[name] = &attribute.default_value;
  return defaults;
}

} // namespace rx::import
