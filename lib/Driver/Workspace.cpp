#include "Workspace.h"

#include "Progress.h"
#include "rx/Support/Npy.h"

namespace rx {

void collectNodeNames(Location location, SetVector<StringRef> &names) {
  location->walk([&](Location part) {
    if (auto named = dyn_cast<NameLoc>(part); named && !named.getName().empty())
      names.insert(named.getName());
    return WalkResult::advance();
  });
}

static std::string describe(Diagnostic &diagnostic) {
  std::string message = diagnostic.str();
  SetVector<StringRef> nodes;
  collectNodeNames(diagnostic.getLocation(), nodes);
  if (!nodes.empty() && !StringRef(message).contains(toText('\'', nodes.front().str(), '\'')))
    message = toText("node '", nodes.front().str(), "': ", message);
  for (Diagnostic &note : diagnostic.getNotes())
    message += "; " + note.str();
  return message;
}

Workspace::Workspace() {
  mlirContext.loadDialect<RxDialect>();
  mlirContext.printOpOnDiagnostic(false);
  mlirContext.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && firstError.empty())
      firstError = describe(diagnostic);
  });
}

tl::unexpected<std::string> Workspace::takeError() {
  return fail(firstError.empty() ? "the compiler failed without giving a reason"
                                 : std::exchange(firstError, {}));
}

Result<OwningOpRef<ModuleOp>> Workspace::import(const Path &model, const ModelOptions &options,
                                                const NamedTensors &samples) {
  Progress progress("Importing");
  auto convert = [&](const NamedTensors &tensors, llvm::StringMap<RawTensor> &into) {
    for (const auto &[name, tensor] : tensors)
      into[name] = {irTypeOf(tensor.type),
                    tensor.type.element.kind == NumberKind::Unsigned,
                    {tensor.data.view.begin(), tensor.data.view.end()}};
  };
  ImportOptions importOptions;
  for (const auto &[name, size] : options.dimensions)
    importOptions.dimensions[name] = size;
  convert(RX_TRY(readNpyFiles(options.constants)), importOptions.constants);
  convert(samples, importOptions.samples);
  OwningOpRef<ModuleOp> module = importOnnx(context(), model.string(), importOptions);
  if (!module)
    return takeError();
  return module;
}

Result<OwningOpRef<ModuleOp>> Workspace::transform(ModuleOp module,
                                                   function_ref<void(OpPassManager &)> addPasses) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(context(), ModuleOp::getOperationName());
  addPasses(passes);
  if (failed(passes.run(*copy)))
    return takeError();
  return copy;
}

RankedTensorType Workspace::irTypeOf(const HostType &type) {
  Builder builder(context());
  auto [kind, bytes] = type.element;
  Type element = builder.getIntegerType(kind == NumberKind::Bool ? 1 : 8 * bytes);
  if (kind == NumberKind::BrainFloat)
    element = builder.getBF16Type();
  else if (kind == NumberKind::Float && bytes == 2)
    element = builder.getF16Type();
  else if (kind == NumberKind::Float)
    element = bytes == 4 ? builder.getF32Type() : builder.getF64Type();
  return RankedTensorType::get(type.shape, element);
}

HostType hostTypeOf(RankedTensorType type, bool isUnsigned) {
  Type element = type.getElementType();
  NumberKind kind = isUnsigned ? NumberKind::Unsigned : NumberKind::Signed;
  if (element.isInteger(1))
    kind = NumberKind::Bool;
  else if (isa<FloatType>(element))
    kind = element.isBF16() ? NumberKind::BrainFloat : NumberKind::Float;
  return {{kind, static_cast<int>(bytesOf(element))}, type.getShape().vec()};
}

Result<NamedTensors> readNpyFiles(const NamedFiles &files) {
  NamedTensors tensors;
  for (const auto &[name, path] : files)
    tensors[name] = RX_TRY(readNpy(path));
  return tensors;
}

} // namespace rx
