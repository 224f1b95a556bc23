#pragma once

#include "Operators.h"

namespace rx::import {

/// The newest opset of the default domain that libonnx defines.
int64_t newestOpset();

inline bool isDefaultDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

/// A node that libonnx has checked against its operator's definition.
class CheckedNode {
public:
  /// Refuses wrong counts, attributes and element types.
  CheckedNode(const onnx::NodeProto &node, const Signature &signature, int64_t opset,
              ArrayRef<TypedValue> inputs);

  /// Keeps the body from relying on the extent of that axis.
  void forgetSize(size_t input, size_t axis);
  /// The body that defines the operator for this node.
  onnx::FunctionProto function() const;
  llvm::StringMap<const onnx::AttributeProto *> defaultAttributes() const;

  const onnx::OpSchema *schema = nullptr;
  /// Undefined where the inputs' types do not imply one.
  SmallVector<DataType> outputTypes;

private:
  std::shared_ptr<const onnx::OpSchema> declared;
  const onnx::NodeProto &node;
  int opset;
  std::vector<onnx::TypeProto> inputTypes;
};

} // namespace rx::import
