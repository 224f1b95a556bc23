#include "GraphImporter.h"

#include "NodeCount.h"
#include "Rounding.h"
#include "Schemas.h"
#include "sizes/Digits.h"
#include "sizes/SizedOperators.h"

#include "mlir/IR/Verifier.h"

#include <set>

namespace rx::import {

/// This many operands, or elements of a sequence, cost about as much as a primitive.
constexpr int64_t kReferencesPerStep = 32;

int64_t opsetOf(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports,
                int64_t fallback) {
  for (const onnx::OperatorSetIdProto &entry : imports)
    if (isDefaultDomain(entry.domain())) {
      require(entry.version() >= 1 && entry.version() <= newestOpset(),
              "opset {0} is unknown; export with one up to {1}", entry.version(), newestOpset());
      return entry.version();
    }
  return fallback;
}

TypedValue Scope::lookup(StringRef name) const {
  for (const Scope *scope = this; scope; scope = scope->parent)
    if (auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
  refuse("'{0}' is not an input, an initializer or the output of an earlier node", name);
}

void Scope::define(StringRef name, TypedValue value) {
  require(values.try_emplace(name, value).second, "'{0}' is defined twice", name);
}

GraphImporter::GraphImporter(Arithmetic &builder, std::shared_ptr<const onnx::ModelProto> model,
                             TensorLoader &loader, Constants &constants, TrueSizes &sizes)
    : builder(builder), model(std::move(model)), loader(loader), constants(constants),
      sizes(sizes) {
  for (const onnx::FunctionProto &function : this->model->functions())
    functions[{function.domain(), function.name(), function.overload()}] = &function;
  int64_t nodes = countNodes(this->model->graph(),
                             [this](const onnx::NodeProto &node) { return localFunction(node); });
  mostSteps = std::min(kBaseImportSteps + kImportStepsPerNode * nodes, kMaxImportSteps);
  builder.setListener(this);
}

void GraphImporter::spend(int64_t count) {
  require((steps += count) <= mostSteps,
          "loops and sequences expand the model past the limit of {0} nodes and primitives",
          mostSteps);
}

const onnx::FunctionProto *GraphImporter::localFunction(const onnx::NodeProto &node) const {
  auto found = functions.find({node.domain(), node.op_type(), node.overload()});
  return found == functions.end() ? nullptr : found->second;
}

static StringRef nameOf(const onnx::NodeProto &node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

static std::string qualifiedTypeOf(const onnx::NodeProto &node) {
  return isDefaultDomain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

static const Operator *operatorOf(const onnx::NodeProto &node, int64_t opset) {
  return findOperator(qualifiedTypeOf(node), opset);
}

void GraphImporter::requireSupported(int64_t opset) const {
  std::map<std::string, StringRef> firstUses;
  std::set<const onnx::FunctionProto *> called;
  SmallVector<std::pair<const Nodes *, int64_t>> pending{{&model->graph().node(), opset}};
  while (!pending.empty()) {
    auto [nodes, version] = pending.pop_back_val();
    for (const onnx::NodeProto &node : *nodes) {
      for (const onnx::AttributeProto &attribute : node.attribute())
        pending.emplace_back(&attribute.g().node(), version);
      if (const onnx::FunctionProto *function = localFunction(node)) {
        if (called.insert(function).second)
          pending.emplace_back(&function->node(), opsetOf(function->opset_import(), opset));
      } else if (!operatorOf(node, version)) {
        std::string name = qualifiedTypeOf(node);
        if (operatorOf(node, newestOpset()))
          name += llvm::formatv(" of opset {0}", version);
        firstUses.try_emplace(name, nameOf(node));
      }
    }
  }
  SmallVector<std::string> list;
  for (const auto &[name, node] : firstUses) {
    StringRef cause = exclusionOf(name);
    list.push_back(
        llvm::formatv("{0} (node '{1}'{2}{3})", name, node, cause.empty() ? "" : " ", cause));
  }
  require(list.empty(),
          "unsupported operators: {0}; export the model with only those in docs/operators.md",
          llvm::join(list, ", "));
}

StoredTensor GraphImporter::load(const onnx::TensorProto &tensor, const Scope &scope) {
  // The nodes of a function body are short-lived copies.
  return loader.load(tensor, scope.attributes ? nullptr : model);
}

TypedValues GraphImporter::importGraph(const onnx::GraphProto &graph, Scope &scope) {
  require(graph.sparse_initializer().empty(),
          "sparse initializers are not supported; make them dense");
  for (const onnx::TensorProto &initializer : graph.initializer()) {
    StringRef name = initializer.name();
    if (scope.values.contains(name))
      continue;
    concerning("initializer '" + name + "'", [&] {
      builder.setLoc(NameLoc::get(builder.getStringAttr(name)));
      StoredTensor tensor = load(initializer, scope);
      scope.define(name, {builder.widen(constants.make(builder, tensor, name)), tensor.dataType});
    });
  }
  importNodes(graph.node(), scope);
  Values outputs;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    outputs.push_back(scope.lookup(output.name()));
    require(outputs.back().exists(), "output '{0}' has no value", output.name());
    SizedBuilder sized(builder, sizes);
    outputs.back().value = compact(sized, outputs.back().value);
  }
  return outputs;
}

/// A node of a function body, with what the caller passed filled in and what it omitted taken out.
static onnx::NodeProto specialize(const onnx::NodeProto &node, const Scope &scope) {
  onnx::NodeProto copy = node;
  for (std::string &name : *copy.mutable_input())
    if (!name.empty() && !scope.lookup(name).exists())
      name.clear();
  copy.clear_attribute();
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    StringRef reference = attribute.ref_attr_name();
    if (const auto *value = reference.empty() ? &attribute : scope.attributes->lookup(reference))
      (*copy.add_attribute() = *value).set_name(attribute.name());
  }
  return copy;
}

void GraphImporter::importNodes(const Nodes &nodes, Scope &scope) {
  requireNesting(scope.depth);
  for (double position = 0; const onnx::NodeProto &node : nodes) {
    auto place = draws.within(position++);
    spend(1 + node.input_size() / kReferencesPerStep);
    if (!scope.attributes)
      builder.setLoc(NameLoc::get(builder.getStringAttr(nameOf(node))));
    concerning(node.op_type() + " node '" + nameOf(node) + "'", [&] {
      Values outputs =
          scope.attributes ? importNode(specialize(node, scope), scope) : importNode(node, scope);
      outputs.resize(node.output_size());
      for (auto [name, output] : llvm::zip_equal(node.output(), outputs)) {
        if (name.empty())
          continue;
        require(output.exists(), "output '{0}' is not supported; export without it", name);
        scope.define(name, output);
      }
    });
  }
}

GraphImporter::Values GraphImporter::importNode(const onnx::NodeProto &proto, const Scope &scope) {
  Values inputs;
  for (const std::string &name : proto.input())
    inputs.push_back(name.empty() ? TypedValue() : scope.lookup(name));
  if (const onnx::FunctionProto *function = localFunction(proto))
    return call(*function, proto, inputs, {}, scope);

  const Operator *entry = operatorOf(proto, scope.opset);
  require(entry, "this operator is not supported; see docs/operators.md");
  // An optional that is not empty is held as its element, whose type these would not accept.
  bool takesOptionals = entry->name.starts_with("Optional") || entry->name == "Loop" ||
                        (entry->name == "Identity" && !inputs.empty() && !inputs.front().value);
  for (auto [name, input] : llvm::zip_equal(proto.input(), inputs))
    require(takesOptionals || !input.isEmptyOptional, "operand '{0}' is an empty optional", name);
  CheckedNode checked(proto, entry->signature, scope.opset,
                      entry->name.starts_with("Optional") ? Values(inputs.size()) : inputs);
  if (entry->name == "Identity" && takesOptionals)
    return inputs;
  auto loadTensor = [&](const onnx::TensorProto &tensor) { return load(tensor, scope); };
  auto importInner = [&](const onnx::GraphProto &graph, ArrayRef<TypedValue> given, Block *block) {
    return importBody(graph, given, block, scope);
  };
  Node node(builder, proto, *checked.schema, inputs, constants, sizes, draws, loadTensor,
            importInner);
  if (entry->build)
    return build(*entry, node, checked.outputTypes, node.outputName());
  // A definition could have the extents built in.
  for (auto [index, input] : llvm::enumerate(inputs))
    for (auto [axis, size] : llvm::enumerate(input.value ? sizes.of(input.value) : Sizes()))
      if (size.value)
        checked.forgetSize(index, axis);
  return call(checked.function(), proto, inputs, checked.defaultAttributes(), scope);
}

GraphImporter::Values GraphImporter::build(const Operator &entry, Node &node,
                                           ArrayRef<DataType> types, StringRef name) {
  Block &block = *builder.getInsertionBlock();
  Operation *last = block.empty() ? nullptr : &block.back();
  Results results = buildWithSizes(entry, node);
  if (node.typedResults) {
    for (const TypedValue &result : *node.typedResults) {
      requireListLength(std::ssize(result.tensors()));
      require((sequenceElements += std::ssize(result.tensors())) <= kMaxSequenceElements,
              "the model's sequences, with a new one for each insertion, are past the limit of {0} "
              "tensors in all",
              kMaxSequenceElements);
      spend(std::ssize(result.tensors()) / kReferencesPerStep);
      if (result.value)
        requireShape(shapeOf(result.value));
    }
    return *node.typedResults;
  }
  for (Value result : results)
    if (result)
      requireShape(shapeOf(result));
  // The values that this node makes from short literals alone.
  DenseSet<Value> known;
  auto isKnown = [&](Value value) {
    return known.contains(value) || Constants::isShortLiteral(value);
  };
  for (Operation &op : opsAfter(block, last)) {
    if (isa<IfOp, LoopOp>(op))
      continue;
    requireSize(shapeOf(op.getResult(0)), kMaxViewElements);
    requireSuccess(builder.getContext(), [&] { return verify(&op); });
    if (llvm::all_of(op.getOperands(), isKnown))
      known.insert(op.getResult(0));
  }

  Values outputs;
  for (auto [result, implied] : llvm::zip(results, types)) {
    DataType type = outputs.empty() ? node.resultType.value_or(implied) : implied;
    if (result && type == onnx::TensorProto::UNDEFINED) {
      type = dataTypeOf(elementOf(result), /*isUnsigned=*/false);
      if (Value wide = builder.widen(result); wide != result)
        result = sizes.give(builder, wide, sizes.of(result));
    }
    if (result && !sizes.isBounded(result))
      result = known.contains(result) ? constants.settle(builder, result, name, isUnsigned(type))
                                      : sizes.facts.settle(builder, result, name, isUnsigned(type));
    outputs.push_back({result, type});
    markIfNarrow(outputs.back());
  }
  return outputs;
}

GraphImporter::Values GraphImporter::importBody(const onnx::GraphProto &graph,
                                                ArrayRef<TypedValue> inputs, Block *block,
                                                const Scope &scope) {
  spend(1 + graph.initializer_size() + graph.output_size());
  require(std::ssize(inputs) == graph.input_size(), "its graph has {0} inputs, but is given {1}",
          graph.input_size(), inputs.size());
  Scope inner{&scope, scope.opset, scope.attributes, scope.depth + 1};
  for (auto [declared, input] : llvm::zip_equal(graph.input(), inputs))
    inner.define(declared.name(), input);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(block);
  return importGraph(graph, inner);
}

GraphImporter::Values GraphImporter::call(const onnx::FunctionProto &function,
                                          const onnx::NodeProto &node, ArrayRef<TypedValue> inputs,
                                          llvm::StringMap<const onnx::AttributeProto *> attributes,
                                          const Scope &scope) {
  for (const auto *list : {&function.attribute_proto(), &node.attribute()})
    for (const onnx::AttributeProto &attribute : *list)
      attributes[attribute.name()] = &attribute;
  require(node.input_size() <= function.input_size(), "its function takes only {0} inputs",
          function.input_size());
  Scope inner{nullptr, opsetOf(function.opset_import(), scope.opset), &attributes, scope.depth + 1};
  for (auto [index, name] : llvm::enumerate(function.input()))
    inner.define(name, index < inputs.size() ? inputs[index] : TypedValue());
  importNodes(function.node(), inner);
  Values outputs;
  for (const std::string &name : function.output())
    outputs.push_back(inner.values.lookup(name));
  return outputs;
}

} // namespace rx::import
