// mlir-opt for the rx dialect, which also reads ONNX and prints HIP.

#include "rx/Emit/EmitHip.h"
#include "rx/Import/ExternalFiles.h"
#include "rx/Import/ImportOnnx.h"
#include "rx/Passes/Algebra.h"
#include "rx/Passes/Passes.h"
#include "rx/Support/Files.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

#include <iostream>

using namespace rx;
namespace cl = llvm::cl;

namespace {

constexpr int kCheckFailed = 1, kBadInput = 2;

struct Options {
  cl::opt<std::string> input{cl::Positional, cl::desc("<.onnx or .mlir file>"), cl::init("-")};
  cl::opt<std::string> output{"o", cl::desc("Output file"), cl::init("-")};
  std::string targetHelp = listOf(kTargets, &Target::name) + "; the first is the default";
  cl::opt<std::string> target{"target", cl::desc(targetHelp)};
  cl::opt<Precision> precision{"precision", cl::desc("Accuracy of products"), precisionValues(),
                               cl::init(Precision::Fp32)};
  cl::list<std::string> dimensions{"dim", cl::desc("Size or sizes of a named dimension"),
                                   cl::value_desc("NAME=N|A..B")};
  cl::list<std::string> bounds{"bound", cl::desc("Cap on a tensor's size that depends on data"),
                               cl::value_desc("NAME=N")};
  cl::opt<bool> cacheInPlace{"cache-in-place", cl::desc("Append to inputs in their own buffers")};
  cl::opt<bool> pipeline{"rx-pipeline", cl::desc("Run all passes, after any that are named")};
  cl::opt<bool> force{"force-rewrites", cl::desc("Take every legal rewrite, whatever it costs")};
  cl::opt<bool> emitHip{"emit-hip", cl::desc("Print the kernels instead of the IR")};
};

/// Runs `action` on the module, wherever it stands in the pipeline.
struct ActionPass : PassWrapper<ActionPass, OperationPass<ModuleOp>> {
  explicit ActionPass(std::function<LogicalResult(ModuleOp)> action) : action(std::move(action)) {}
  void runOnOperation() override {
    if (failed(action(getOperation())))
      signalPassFailure();
  }
  std::function<LogicalResult(ModuleOp)> action;
};

/// Runs the passes of the command line. They have a manager of their own, as `--pass-pipeline`
/// replaces all that one holds.
struct NamedPasses : PassWrapper<NamedPasses, OperationPass<ModuleOp>> {
  explicit NamedPasses(const OpPassManager &passes) : passes(passes) {}
  void getDependentDialects(DialectRegistry &registry) const override {
    passes.getDependentDialects(registry);
  }
  void runOnOperation() override {
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
  OpPassManager passes;
};

int refuse(const Twine &message) {
  llvm::errs() << "rocm-opt: error: " << message << "\n";
  return kBadInput;
}

LogicalResult importInto(ModuleOp module, StringRef path, const ImportOptions &options) {
  OwningOpRef<ModuleOp> imported = importOnnx(module.getContext(), path, options);
  if (!imported)
    return failure();
  module.getBodyRegion().takeBody(imported->getBodyRegion());
  module->setAttrs(imported.get()->getAttrs());
  return success();
}

LogicalResult printHip(ModuleOp module, raw_ostream &out) {
  FailureOr<EmittedModule> emitted = emitHip(module);
  if (failed(emitted))
    return failure();
  out << emitted->prelude;
  for (const EmittedKernel &kernel : emitted->kernels)
    out << kernel.text;
  return success();
}

Result<> writeOutput(const std::string &path, std::string_view text) {
  if (path == "-") {
    if (!(std::cout << text).flush())
      return fail("cannot write to standard output");
    return {};
  }
  // Those who want only the diagnostics discard the rest, as with mlir-opt.
  if (path == "/dev/null")
    return {};
  StagedFiles files;
  RX_TRY(files.add(path, text));
  return files.commit();
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry;
  registry.insert<RxDialect, arith::ArithDialect, math::MathDialect, func::FuncDialect>();
  registerRxPasses();
  registerAlgebraPasses();
  registerCanonicalizerPass();
  registerCSEPass();
  Options options;
  MlirOptMainConfig::registerCLOptions(registry);
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
  if (!cl::ParseCommandLineOptions(argc, argv, "rocm-opt\n", &llvm::errs()))
    return kBadInput;

  PipelineOptions pipeline{.precision = options.precision, .force = options.force};
  if (!options.target.empty())
    pipeline.target = findTarget(options.target);
  if (!pipeline.target)
    return refuse("unknown target '" + options.target + "'; choose from " +
                  listOf(kTargets, &Target::name));
  ImportOptions import{.cacheInPlace = options.cacheInPlace};
  for (StringRef binding : options.dimensions) {
    auto [name, sizes] = binding.rsplit('=');
    Result<SizeRange> range = SizeRange::parse(sizes);
    if (!range)
      return refuse("--dim: '" + binding + "' " + range.error());
    import.dimensions[name] = *range;
  }
  for (StringRef binding : options.bounds) {
    auto [name, size] = binding.rsplit('=');
    if (size.getAsInteger(10, import.bounds[name]))
      return refuse("--bound takes NAME=N, not '" + binding + "'");
  }

  // ONNX enters as the first pass over an empty module, so that its weights stay attached.
  bool isOnnx = StringRef(options.input).ends_with_insensitive(".onnx");
  std::vector<Path> read = {options.input.getValue()};
  if (isOnnx)
    llvm::append_range(read, externalFilesOf(read.front()));
  for (const Path &path : read)
    if (std::error_code ignored;
        std::filesystem::equivalent(path, options.output.getValue(), ignored))
      return refuse("'" + options.output + "' is an input; choose another path for -o");
  std::string error;
  auto input = isOnnx ? llvm::MemoryBuffer::getMemBuffer("", options.input)
                      : openInputFile(options.input, &error);
  if (!input)
    return refuse(error);

  std::string ir, hip;
  llvm::raw_string_ostream irStream(ir), hipStream(hip);
  MlirOptMainConfig named = MlirOptMainConfig::createFromCLOptions(), config = named;
  config.setPassPipelineSetupFn([&](PassManager &passes) {
    auto add = [&](auto action) { passes.addPass(std::make_unique<ActionPass>(action)); };
    if (isOnnx)
      add([&](ModuleOp module) { return importInto(module, options.input, import); });
    if (!options.target.empty())
      passes.addPass(createSetTargetPass({options.target}));
    PassManager chosen(passes.getContext(), ModuleOp::getOperationName(), passes.getNesting());
    if (failed(named.setupPassPipeline(chosen)))
      return failure();
    passes.addPass(std::make_unique<NamedPasses>(chosen));
    if (options.pipeline)
      buildPipeline(passes, pipeline);
    if (options.emitHip)
      add([&](ModuleOp module) { return printHip(module, hipStream); });
    return success();
  });
  if (failed(MlirOptMain(irStream, std::move(input), registry, config)))
    return config.shouldVerifyDiagnostics() ? kCheckFailed : kBadInput;

  Result<> written = writeOutput(options.output, options.emitHip ? hip : ir);
  return written ? 0 : refuse(written.error());
}
