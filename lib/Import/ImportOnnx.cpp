#include "rx/Import/ImportOnnx.h"

#include "GraphImporter.h"
#include "Inputs.h"
#include "NarrowTypes.h"
#include "NodeCount.h"
#include "Outputs.h"
#include "control/Outline.h"
#include "rx/IR/Ranged.h"
#include "rx/Support/Files.h"
#include "sizes/Caches.h"

#include "onnx/onnx-data.pb.h"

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
  requireFewNodes(mapFile(path.str()).value_or(Bytes()).view);
  parseFile(path, "an ONNX model", *model);
  // A file that is cut between two fields still parses.
  require(model->has_graph() && (!model->opset_import().empty() || model->ir_version() < 3),
          "not an ONNX model, or cut short; export or download it again");
  require(model->graph().output_size() > 0, "the graph has no outputs; export it again");
  return model;
}

struct OnnxFile::Contents {
  std::mutex mutex;
  std::shared_ptr<const onnx::ModelProto> model;
  std::shared_ptr<MappedFiles> external = std::make_shared<MappedFiles>();
};

OnnxFile::OnnxFile(StringRef path) : path(path), contents(std::make_shared<Contents>()) {}

static std::shared_ptr<const onnx::ModelProto> modelIn(const OnnxFile &file) {
  std::scoped_lock lock(file.contents->mutex);
  if (!file.contents->model)
    file.contents->model = readModel(file.path);
  return file.contents->model;
}

static void defineInputs(Arithmetic &b, func::FuncOp main, ArrayRef<GraphInput> inputs,
                         GraphImporter &importer, Constants &constants, TrueSizes &sizes,
                         Scope &scope) {
  for (const GraphInput &whole : inputs)
    for (const Input &input : whole.tensors)
      if (!input.fixed)
        constants.reserve(input.name);
  SmallVector<DictionaryAttr> attributes;
  auto define = [&](const Input &input) {
    b.setLoc(NameLoc::get(b.getStringAttr(input.name)));
    if (input.fixed) {
      StoredTensor tensor{input.type, input.dataType, bytesIn(*input.fixed),
                          input.fixed->data.owner};
      return constants.make(b, tensor, input.name);
    }
    if (input.initializer)
      return constants.makeReplaceable(b, importer.load(*input.initializer, scope), input.name);
    HostType type = hostTypeOf(input.dataType, input.type.getShape());
    NamedAttrList port = portAttributes(b, input.name, type);
    if (!input.sizes.empty())
      port.set(kRangedShapeAttr, sizes.host.formulas.shapeAttributeOf(input.sizes));
    attributes.push_back(port.getDictionary(b.getContext()));
    return elementsIn(b, main.front().addArgument(irTypeOf(b.getContext(), type), b.getLoc()),
                      type);
  };
  SmallVector<SmallVector<Value>> tensors;
  for (const GraphInput &whole : inputs)
    concerning("input '" + whole.name + "'", [&] {
      tensors.push_back(llvm::map_to_vector(
          whole.tensors, [&](const Input &input) { return b.widen(define(input)); }));
    });
  main.setType(b.getFunctionType(main.front().getArgumentTypes(), {}));
  main.setAllArgAttrs(attributes);
  importer.draws.start(main, constants);

  // The arguments that are sizes follow all those.
  for (size_t index : llvm::seq(inputs.size()))
    concerning("input '" + inputs[index].name + "'", [&] {
      const GraphInput &whole = inputs[index];
      SmallVector<Value> &values = tensors[index];
      for (auto [input, value] : llvm::zip_equal(whole.tensors, values))
        if (!input.sizes.empty())
          value = sizes.giveRanged(b, value, input.sizes);
      if (whole.isSequence)
        scope.define(whole.name, TypedValue::sequenceOf(values, whole.dataType));
      else if (values.empty())
        scope.define(whole.name, {.isEmptyOptional = true});
      else
        scope.define(whole.name, {values.front(), whole.dataType});
    });
}

OwningOpRef<ModuleOp> importOnnx(MLIRContext *context, const OnnxFile &file,
                                 const ImportOptions &options) {
  context->loadDialect<RxDialect>();
  FailureOr<OwningOpRef<ModuleOp>> imported = diagnose(context, file.path, [&] {
    std::shared_ptr<const onnx::ModelProto> model = modelIn(file);
    Arithmetic b(UnknownLoc::get(context), context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(b.getLoc());
    b.setInsertionPointToEnd(module->getBody());
    auto main = func::FuncOp::create(b, kMainFunction, b.getFunctionType({}, {}));
    b.setInsertionPointToEnd(main.addEntryBlock());

    TensorLoader loader(context, file.path, file.contents->external);
    Constants constants(options);
    TrueSizes sizes(main, constants, options);
    if (options.cacheInPlace)
      sizes.cacheNames = findCacheNames(model->graph());
    GraphImporter importer(b, model, loader, constants, sizes);
    Scope scope{.opset = opsetOf(model->opset_import(), 1)};
    importer.requireSupported(scope.opset);
    defineInputs(b, main, bindInputs(context, *model, options, sizes.host.formulas), importer,
                 constants, sizes, scope);
    returnOutputs(b, main, model->graph(), importer.importGraph(model->graph(), scope), sizes);
    sizes.requireBoundsUsed();
    sizes.facts.replaceHostArithmetic(main);
    sizes.host.declare();
    constants.fixDemandedInputs(main);
    eraseUnusedOps(main.front());
    HostSizes::dropUnused(main);
    if (options.cacheInPlace) {
      declareCaches(main);
      eraseUnusedOps(main.front());
    }
    importer.draws.finish(main);
    outlineControl(main);
    require(!options.cacheInPlace || isa<func::FuncOp>(*mainOf(*module)),
            "--cache-in-place takes no model with control flow; leave it out");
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
    for (const auto *ports : {&model->graph().input(), &model->graph().output()})
      for (const onnx::ValueInfoProto &port : *ports) {
        if (port.type().has_optional_type())
          interface.optionals.insert(port.name());
        if (withoutOptional(port.type()).has_sequence_type())
          interface.sequences.insert(port.name());
      }
    return interface;
  });
}

/// `owner` keeps `proto` alive.
static HostTensor hostTensorOf(MLIRContext *context, StringRef path, const onnx::TensorProto &proto,
                               std::shared_ptr<const void> owner) {
  StoredTensor tensor = TensorLoader(context, path).load(proto, std::move(owner));
  return {tensor.hostType(), {{tensor.bytes.data(), tensor.bytes.size()}, tensor.owner}};
}

FailureOr<TensorFile> readTensorProto(MLIRContext *context, StringRef path) {
  return diagnose(context, path, [&] {
    auto proto = std::make_shared<onnx::TensorProto>();
    parseFile(path, "an ONNX tensor", *proto);
    return TensorFile{proto->name(), hostTensorOf(context, path, *proto, proto)};
  });
}

FailureOr<std::optional<std::vector<HostTensor>>>
readContainerProto(MLIRContext *context, StringRef path, bool isOptional) {
  return diagnose(context, path, [&]() -> std::optional<std::vector<HostTensor>> {
    auto proto = std::make_shared<onnx::OptionalProto>();
    if (isOptional)
      parseFile(path, "an ONNX optional", *proto);
    else
      parseFile(path, "an ONNX sequence", *proto->mutable_sequence_value());
    if (proto->has_tensor_value())
      return std::vector{hostTensorOf(context, path, proto->tensor_value(), proto)};
    if (!proto->has_sequence_value())
      return std::nullopt;
    std::vector<HostTensor> tensors;
    for (const onnx::TensorProto &element : proto->sequence_value().tensor_values())
      tensors.push_back(hostTensorOf(context, path, element, proto));
    return tensors;
  });
}

} // namespace rx
