#include "Workspace.h"

#include "Progress.h"
#include "rx/Runtime/Package.h"
#include "rx/Support/Npy.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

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

Result<OwningOpRef<ModuleOp>> Workspace::import(const OnnxFile &model, const ModelOptions &options,
                                                const NamedTensors &samples) {
  Progress progress("Importing");
  ImportOptions importOptions;
  for (const auto &[name, size] : options.dimensions)
    importOptions.dimensions[name] = size;
  for (const auto &[name, size] : options.bounds)
    importOptions.bounds[name] = size;
  importOptions.constants = RX_TRY(readNpyFiles(options.constants));
  importOptions.cacheInPlace = options.cacheInPlace;
  importOptions.samples = samples;
  if (OwningOpRef<ModuleOp> module = importOnnx(context(), model, importOptions))
    return module;
  if (mapFile(model.path).map(looksLikePackage).value_or(false))
    return fail("'", model.path, "' is a package; give the ONNX model that it was compiled from");
  return takeError();
}

Result<OwningOpRef<ModuleOp>> Workspace::parse(StringRef text) {
  // The parser needs a zero at the end.
  auto module = parseSourceString<ModuleOp>(text.str(), ParserConfig(context()));
  if (!module)
    return takeError();
  return module;
}

Result<> Workspace::run(ModuleOp module, function_ref<void(OpPassManager &)> addPasses) {
  PassManager passes(context(), ModuleOp::getOperationName());
  addPasses(passes);
  // Verifying after every pass, as rocm-opt does, would take a quarter of the time.
  passes.enableVerifier(false);
  if (failed(passes.run(module)) || failed(verify(module)))
    return takeError();
  return {};
}

Result<OwningOpRef<ModuleOp>> Workspace::transform(ModuleOp module,
                                                   function_ref<void(OpPassManager &)> addPasses) {
  OwningOpRef<ModuleOp> copy = module.clone();
  RX_TRY(run(*copy, addPasses));
  return copy;
}

Result<NamedTensors> readNpyFiles(const NamedFiles &files) {
  NamedTensors tensors;
  for (const auto &[name, path] : files)
    tensors[name] = RX_TRY(readNpy(path));
  return tensors;
}

} // namespace rx
