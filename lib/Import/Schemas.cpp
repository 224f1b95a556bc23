#include "Schemas.h"

#include "onnx/shape_inference/implementation.h"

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

CheckedNode::CheckedNode(const onnx::NodeProto &node, int64_t opset, ArrayRef<TypedValue> inputs)
    : schema(onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset))), node(node),
      opset(static_cast<int>(opset)) {
  require(schema, "opset {0} has no such operator", opset);
  schema->Verify(node);

  std::unordered_map<std::string, onnx::TypeProto *> typesByName;
  // The check wants a node that it may change, and copying attributes would copy constants.
  onnx::NodeProto signature;
  *signature.mutable_input() = node.input();
  *signature.mutable_output() = node.output();
  llvm::append_range(inputTypes, llvm::map_range(inputs, typeProtoOf));
  for (auto [name, type] : llvm::zip_equal(node.input(), inputTypes))
    typesByName[name] = &type;
  onnx::ShapeInferenceOptions options;
  onnx::shape_inference::InferenceContextImpl context(signature, typesByName, {}, {}, options);
  schema->CheckInputOutputType(context);
  for (size_t output : llvm::seq(context.getNumOutputs()))
    outputTypes.push_back(context.getOutputType(output)->tensor_type().elem_type());
}

onnx::FunctionProto CheckedNode::function() const {
  bool dependsOnNode = schema->HasContextDependentFunction();
  std::vector<int> versions = dependsOnNode ? schema->context_dependent_function_opset_versions()
                                            : schema->function_opset_versions();
  require(!versions.empty(), "it has no definition in opset {0}; export with a newer one", opset);
  // A body names its own opset, so one that was written for a later opset serves too.
  int version = std::max(opset, versions.front());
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
