#pragma once

#include "Draws.h"
#include "Operators.h"

#include <map>

namespace rx::import {

/// The names that a graph or a function body sees.
struct Scope {
  /// The enclosing graph of a branch or of a body.
  const Scope *parent = nullptr;
  /// The version of the default domain.
  int64_t opset = 0;
  /// The attributes of the call that is being expanded, if one is.
  const llvm::StringMap<const onnx::AttributeProto *> *attributes = nullptr;
  int depth = 0;
  /// A null value is an optional input that the caller left out.
  llvm::StringMap<TypedValue> values;

  TypedValue lookup(StringRef name) const;
  void define(StringRef name, TypedValue value);
};

/// The version of the default domain among `imports`, or `fallback`.
int64_t opsetOf(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports,
                int64_t fallback);

/// Turns nodes into IR, in order, expanding functions.
class GraphImporter : OpBuilder::Listener {
public:
  GraphImporter(Arithmetic &builder, std::shared_ptr<const onnx::ModelProto> model,
                TensorLoader &loader, Constants &constants, TrueSizes &sizes);
  ~GraphImporter() override { builder.setListener(nullptr); }

  /// Refuses with every operator that the model may reach and that has no builder.
  void requireSupported(int64_t opset) const;
  StoredTensor load(const onnx::TensorProto &tensor, const Scope &scope);
  /// Skips the initializers that `scope` already defines.
  TypedValues importGraph(const onnx::GraphProto &graph, Scope &scope);

  Draws draws;

private:
  using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
  using Values = TypedValues;

  void notifyOperationInserted(Operation *, OpBuilder::InsertPoint) override { ++steps; }
  /// Counts `count` more steps, and refuses if they are too many.
  void spend(int64_t count);
  const onnx::FunctionProto *localFunction(const onnx::NodeProto &node) const;
  void importNodes(const Nodes &nodes, Scope &scope);
  Values importNode(const onnx::NodeProto &node, const Scope &scope);
  Values build(const Operator &entry, Node &node, ArrayRef<DataType> types, StringRef name);
  Values importBody(const onnx::GraphProto &graph, ArrayRef<TypedValue> inputs, Block *block,
                    const Scope &scope);
  Values call(const onnx::FunctionProto &function, const onnx::NodeProto &node,
              ArrayRef<TypedValue> inputs, llvm::StringMap<const onnx::AttributeProto *> attributes,
              const Scope &scope);

  Arithmetic &builder;
  std::shared_ptr<const onnx::ModelProto> model;
  TensorLoader &loader;
  Constants &constants;
  TrueSizes &sizes;
  /// By domain, name and overload.
  std::map<std::tuple<StringRef, StringRef, StringRef>, const onnx::FunctionProto *> functions;
  int64_t steps = 0, mostSteps = 0, sequenceElements = 0;
};

} // namespace rx::import
