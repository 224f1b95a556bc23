#include "rx/Import/ImportOnnx.h"

#include "GraphImporter.h"
#include "Inputs.h"
#include "NarrowTypes.h"

namespace rx {
using namespace import;

/// What `read` returns; or a failure, with its refusal as a diagnostic about the file at `path`.
template <class Read>
static auto diagnose(MLIRContext *context, StringRef path, Read read)
    -> FailureOr<decltype(read())> {
  try {
    return read();
  } catch (const std::exception &error) {
    return emitError(UnknownLoc::get(context)) << path << ": " << StringRef(error.what()).str();
  }
}

static std::shared_ptr<const onnx::ModelProto> readModel(StringRef path) {
  auto model = std::make_shared<onnx::ModelProto>();
  parseFile(path, "an ONNX model", *model);
  // A file that is cut between two fields still parses.
  require(model->has_graph() && (!model->opset_import().empty() || model->ir_version() < 3),
          "not an ONNX model, or cut short; export or download it again");
  require(model->graph().output_size() > 0, "the graph has no outputs; export it again");
  return model;
}

static DictionaryAttr portAttributes(Builder &b, StringRef name, const HostType &type) {
  NamedAttrList attributes = irAttributesOf(b.getContext(), type);
  attributes.set(kNameAttr, b.getStringAttr(name));
  return attributes.getDictionary(b.getContext());
}

static void defineInputs(Arithmetic &b, func::FuncOp main, ArrayRef<Input> inputs,
                         GraphImporter &importer, Constants &constants, Scope &scope) {
  for (const Input &input : inputs)
    if (!input.fixed)
      constants.reserve(input.name);
  SmallVector<DictionaryAttr> attributes;
  for (const Input &input : inputs)
    concerning("input '" + input.name + "'", [&] {
      b.setLoc(NameLoc::get(b.getStringAttr(input.name)));
      Value value;
      if (input.fixed) {
        StoredTensor tensor{input.type, input.dataType, bytesIn(*input.fixed),
                            input.fixed->data.owner};
        value = constants.make(b, tensor, input.name);
      } else if (input.initializer) {
        value = constants.makeReplaceable(b, importer.load(*input.initializer, scope), input.name);
      } else {
        HostType type = hostTypeOf(input.dataType, input.type.getShape());
        value = elementsIn(b, main.front().addArgument(irTypeOf(b.getContext(), type), b.getLoc()),
                           type);
        attributes.push_back(portAttributes(b, input.name, type));
      }
      scope.define(input.name, {b.widen(value), input.dataType});
    });
  main.setType(b.getFunctionType(main.front().getArgumentTypes(), {}));
  main.setAllArgAttrs(attributes);
}

static void returnOutputs(Arithmetic &b, func::FuncOp main, const onnx::GraphProto &graph,
                          ArrayRef<TypedValue> outputs) {
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> attributes;
  for (auto [declared, output] : llvm::zip_equal(graph.output(), outputs)) {
    DataType type = declared.type().tensor_type().elem_type();
    require(type == onnx::TensorProto::UNDEFINED || type == output.type,
            "output '{0}' is declared {1} but computed as {2}; export the model again",
            declared.name(), nameOf(type), nameOf(output.type));
    b.setLoc(output.value.getLoc());
    HostType host = hostTypeOf(output.type, shapeOf(output.value));
    results.push_back(host.element.narrow
                          ? pack(b, output.value, *host.element.narrow)
                          : b.convert(output.value, storedTypeOf(b.getContext(), output.type)));
    attributes.push_back(portAttributes(b, declared.name(), host));
  }
  func::ReturnOp::create(b, main.getLoc(), results);
  main.setType(b.getFunctionType(main.getArgumentTypes(), ValueRange(results).getTypes()));
  main.setAllResultAttrs(attributes);
}

/// Shape arithmetic leaves these behind.
static void eraseUnusedOps(func::FuncOp main) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(main.front())))
    if (op.use_empty() && !isa<func::ReturnOp>(op))
      op.erase();
}

OwningOpRef<ModuleOp> importOnnx(MLIRContext *context, StringRef path,
                                 const ImportOptions &options) {
  context->loadDialect<RxDialect>();
  FailureOr<OwningOpRef<ModuleOp>> imported = diagnose(context, path, [&] {
    std::shared_ptr<const onnx::ModelProto> model = readModel(path);
    Arithmetic b(UnknownLoc::get(context), context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(b.getLoc());
    b.setInsertionPointToEnd(module->getBody());
    auto main = func::FuncOp::create(b, kMainFunction, b.getFunctionType({}, {}));
    b.setInsertionPointToEnd(main.addEntryBlock());

    TensorLoader loader(context, path);
    Constants constants(options);
    GraphImporter importer(b, model, loader, constants);
    Scope scope{.opset = opsetOf(model->opset_import(), 1)};
    importer.requireSupported(scope.opset);
    defineInputs(b, main, bindInputs(context, *model, options), importer, constants, scope);
    returnOutputs(b, main, model->graph(), importer.importGraph(model->graph(), scope));
    constants.fixDemandedInputs(main);
    eraseUnusedOps(main);
    return module;
  });
  return succeeded(imported) ? std::move(*imported) : nullptr;
}

FailureOr<OnnxInterface> readOnnxInterface(MLIRContext *context, StringRef path) {
  return diagnose(context, path, [&] {
    std::shared_ptr<const onnx::ModelProto> model = readModel(path);
    llvm::StringMap<const onnx::TensorProto *> initializers = initializersOf(model->graph());
    OnnxInterface interface;
    for (bool isOptional : {false, true})
      for (const onnx::ValueInfoProto &input : model->graph().input())
        if (initializers.contains(input.name()) == isOptional)
          interface.inputs.push_back(input.name());
    for (const onnx::ValueInfoProto &output : model->graph().output())
      interface.outputs.push_back(output.name());
    return interface;
  });
}

FailureOr<TensorFile> readTensorProto(MLIRContext *context, StringRef path) {
  return diagnose(context, path, [&] {
    auto proto = std::make_shared<onnx::TensorProto>();
    parseFile(path, "an ONNX tensor", *proto);
    StoredTensor tensor = TensorLoader(context, path).load(*proto, proto);
    Bytes bytes{{tensor.bytes.data(), tensor.bytes.size()}, tensor.owner};
    return TensorFile{proto->name(), {tensor.hostType(), bytes}};
  });
}

} // namespace rx
