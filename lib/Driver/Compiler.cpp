#include "Compiler.h"

#include "PackageBuilder.h"
#include "Progress.h"
#include "Toolchain.h"
#include "rx/Passes/Pipeline.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/Parallel.h"

namespace rx {
namespace {

/// Kernel `i` goes to translation unit `i % count`. Each unit parses the prelude again, and the
/// count must not depend on the machine, or packages would differ between machines.
size_t unitCountFor(const EmittedModule &emitted, size_t kernelsPerUnit) {
  constexpr size_t kMostUnits = 16;
  return std::min(kMostUnits, llvm::divideCeil(emitted.kernels.size(), kernelsPerUnit));
}

std::vector<std::string> splitIntoUnits(const EmittedModule &emitted, size_t count,
                                        const std::string &front = {}) {
  std::vector<std::string> units(count, front + emitted.prelude);
  for (auto [index, kernel] : llvm::enumerate(emitted.kernels))
    units[index % count] += kernel.text;
  return units;
}

/// `build(i)` for each `i` below `count`, on all cores.
template <class T>
Result<std::vector<T>> buildInParallel(const char *activity, size_t count,
                                       function_ref<Result<T>(size_t)> build) {
  Progress progress(activity, count);
  std::vector<Result<T>> results(count);
  llvm::parallelFor(0, count, [&](size_t index) {
    results[index] = build(index);
    progress.finishStep();
  });
  std::vector<T> values;
  for (Result<T> &result : results)
    values.push_back(RX_TRY(std::move(result)));
  return values;
}

Result<Precision> precisionNamed(StringRef name) {
  if (name == "fp32")
    return Precision::Fp32;
  if (name == "tf32")
    return Precision::Tf32;
  if (name == "fp16")
    return Precision::Fp16;
  return fail("unknown precision '", name.str(), "'; choose fp32, tf32 or fp16");
}

std::vector<RewriteRecord> rewritesOf(ModuleOp module) {
  std::vector<RewriteRecord> records;
  auto rewrites = module->getAttrOfType<ArrayAttr>("rx.rewrites");
  if (!rewrites)
    return records;
  for (DictionaryAttr rewrite : rewrites.getAsRange<DictionaryAttr>()) {
    auto text = [&](StringRef key) { return rewrite.getAs<StringAttr>(key).str(); };
    auto number = [&](StringRef key) { return rewrite.getAs<IntegerAttr>(key).getInt(); };
    records.push_back({text("law"), text("node"), text("detail"), number("flops_before"),
                       number("flops_after"), number("bytes_before"), number("bytes_after"),
                       rewrite.getAs<BoolAttr>("fired").getValue()});
  }
  return records;
}

Bytes printIr(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().enableDebugInfo());
  return Bytes::own(std::move(text));
}

} // namespace

Result<const Target *> targetNamed(std::string_view name) {
  if (const Target *target = findTarget(name))
    return target;
  return fail("unknown target '", name, "'; choose from ", listOf(kTargets, &Target::name));
}

Result<Compilation> generateKernels(Workspace &workspace, ModuleOp imported,
                                    ArrayRef<const Target *> targets, const ModelOptions &options) {
  Precision precision = RX_TRY(precisionNamed(options.precision));
  PackageBuilder builder(workspace, {.precision = options.precision});
  RX_TRY(builder.addInterface(imported));
  Compilation compilation;
  for (const Target *target : targets) {
    Progress progress(toText("Optimising for ", target->name));
    OwningOpRef<ModuleOp> scheduled =
        RX_TRY(workspace.transform(imported, [&](OpPassManager &passes) {
          buildPipeline(passes, {target, precision, options.forceRewrites});
        }));
    EmittedModule emitted = RX_TRY(workspace.check(emitHip(*scheduled)));

    // NVRTC is slow for each kernel but quick to start; clang is the reverse.
    size_t unitCount = unitCountFor(emitted, target->isAmd ? 6 : 1);
    const auto &units = compilation.sources.emplace_back(splitIntoUnits(emitted, unitCount));
    Program program{.target = std::string(target->name),
                    .scheduledIr = printIr(*scheduled),
                    .codeHash = digestOf(std::vector<std::string_view>(units.begin(), units.end())),
                    .codeObjects = std::vector<Bytes>(unitCount),
                    .plan = RX_TRY(builder.buildPlan(*scheduled, emitted)),
                    .rewrites = rewritesOf(*scheduled)};
    for (auto [index, kernel] : llvm::enumerate(emitted.kernels))
      program.kernels.push_back({kernel.name, static_cast<int64_t>(index % unitCount),
                                 kernel.threads, kernel.dynamicLdsBytes});
    builder.package.programs.push_back(std::move(program));
  }
  if (Result<> valid = validatePackage(builder.package); !valid)
    return fail("cannot package the model: ", valid.error());
  compilation.package = std::move(builder.package);
  return compilation;
}

Result<> buildCodeObjects(Compilation &compilation) {
  std::vector<Program> &programs = compilation.package.programs;
  struct Unit {
    const Target *target;
    const std::string *source;
    Bytes *codeObject;
  };
  std::vector<Unit> units;
  for (auto [program, sources] : llvm::zip_equal(programs, compilation.sources))
    for (auto [source, codeObject] : llvm::zip_equal(sources, program.codeObjects))
      units.push_back({findTarget(program.target), &source, &codeObject});
  std::vector<Bytes> built =
      RX_TRY(buildInParallel<Bytes>("Building code objects", units.size(), [&](size_t index) {
        return buildCodeObject(*units[index].target, *units[index].source);
      }));
  for (auto [unit, codeObject] : llvm::zip_equal(units, built))
    *unit.codeObject = codeObject;
  for (Program &program : programs)
    RX_TRY(readKernelResources(*findTarget(program.target), program));
  return {};
}

Result<Compilation> compileModel(const Path &model, ArrayRef<const Target *> targets,
                                 const ModelOptions &options) {
  std::shared_ptr<Workspace> workspace = Workspace::create();
  OwningOpRef<ModuleOp> imported = RX_TRY(workspace->import(model, options));
  Compilation compilation = RX_TRY(generateKernels(*workspace, *imported, targets, options));
  RX_TRY(buildCodeObjects(compilation));
  return compilation;
}

/// Whether `emitted` has the kernels of `program`, and they can run on its plan.
static Result<bool> matches(Workspace &workspace, ModuleOp scheduled, const EmittedModule &emitted,
                            const Package &package, const Program &program) {
  Plan plan = RX_TRY(PackageBuilder(workspace, package).buildPlan(scheduled, emitted));
  return plan == program.plan && std::ranges::equal(emitted.kernels, program.kernels, {},
                                                    &EmittedKernel::name, &KernelInfo::name);
}

Result<std::shared_ptr<Device>> emulate(const Package &package, const Program &program) {
  auto cannotEmulate = [](const std::string &cause) {
    return fail("cannot emulate the package: ", cause,
                "; compile the model again with this rocm-graph");
  };
  std::shared_ptr<Workspace> workspace = Workspace::create();
  auto scheduled = parseSourceString<ModuleOp>(std::string(program.scheduledIr.view),
                                               ParserConfig(workspace->context()));
  if (!scheduled)
    return cannotEmulate(workspace->takeError().value());
  Result<EmittedModule> emitted = workspace->check(emitHip(*scheduled));
  if (!emitted)
    return cannotEmulate(emitted.error());
  if (!matches(*workspace, *scheduled, *emitted, package, program).value_or(false))
    return cannotEmulate("its plan is not the one that its IR gives");

  std::vector<std::string> units =
      splitIntoUnits(*emitted, unitCountFor(*emitted, 10), deviceHeaderText("emulator/emulator.h"));
  std::vector<Path> libraries = RX_TRY(
      buildInParallel<Path>("Building kernels for the emulator", units.size(),
                            [&](size_t index) { return buildEmulatorLibrary(units[index]); }));
  return openEmulator(program.target, libraries);
}

} // namespace rx
