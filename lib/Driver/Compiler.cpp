#include "Compiler.h"

#include "PackageBuilder.h"
#include "Progress.h"
#include "Toolchain.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Spills.h"
#include "rx/Tune/Search.h"
#include "tune/Book.h"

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
  if (name == "bf16")
    return Precision::Bf16;
  return fail("unknown precision '", name.str(), "'; choose fp32, tf32, fp16 or bf16");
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

/// One target's kernels, whose schedules may still change.
struct Draft {
  explicit Draft(const Target *target) : target(target) { program.target = target->name; }

  /// Takes the kernels that some passes make of `module`. A unit whose text stays keeps its code.
  Result<> revise(Workspace &workspace, ModuleOp module,
                  function_ref<void(OpPassManager &)> addPasses) {
    scheduled = RX_TRY(workspace.transform(module, addPasses));
    emitted = RX_TRY(workspace.check(emitHip(*scheduled)));
    // NVRTC is slow for each kernel but quick to start; clang is the reverse, but still
    // gains from a second core.
    size_t half = std::max<size_t>(llvm::divideCeil(emitted.kernels.size(), 2), 1);
    size_t count = unitCountFor(emitted, target->isAmd ? std::min<size_t>(half, 6) : 1);
    std::vector<std::string> before = std::exchange(units, splitIntoUnits(emitted, count));
    before.resize(count);
    program.codeObjects.resize(count);
    for (auto [old, text, codeObject] : llvm::zip_equal(before, units, program.codeObjects))
      if (old != text)
        codeObject = {};
    program.kernels.clear();
    for (auto [index, kernel] : llvm::enumerate(emitted.kernels))
      program.kernels.push_back({kernel.name, static_cast<int64_t>(index % count), kernel.threads,
                                 kernel.dynamicLdsBytes});
    return {};
  }

  /// Adds one to the spills of each kernel that uses scratch memory. False if there is none.
  /// NVIDIA's L1 holds a few spilled registers at less cost than a smaller tile.
  bool countSpills() {
    constexpr int64_t kCheapSpillBytes = 96;
    bool spills = false;
    for (auto [op, index] : emitted.kernelIndex)
      if ((target->isAmd || cast<KernelOp>(op).getSkeleton() == Skeleton::Contract) &&
          program.kernels[index].scratchBytes > (target->isAmd ? 0 : kCheapSpillBytes)) {
        op->setAttr(kSpillsAttr, Builder(op).getI64IntegerAttr(spillsOf(cast<KernelOp>(op)) + 1));
        spills = true;
      }
    return spills;
  }

  const Target *target;
  OwningOpRef<ModuleOp> scheduled;
  EmittedModule emitted;
  std::vector<std::string> units;
  Program program;
};

/// Builds the code objects that any draft lacks, side by side.
Result<> buildCodeObjects(MutableArrayRef<Draft> drafts) {
  struct Unit {
    const Target *target;
    const std::string *source;
    Bytes *codeObject;
  };
  std::vector<Unit> units;
  for (Draft &draft : drafts)
    for (auto [source, codeObject] : llvm::zip_equal(draft.units, draft.program.codeObjects))
      if (codeObject.view.empty())
        units.push_back({draft.target, &source, &codeObject});
  std::vector<Bytes> built =
      RX_TRY(buildInParallel<Bytes>("Building code objects", units.size(), [&](size_t index) {
        return buildCodeObject(*units[index].target, *units[index].source);
      }));
  for (auto [unit, codeObject] : llvm::zip_equal(units, built))
    *unit.codeObject = codeObject;
  for (Draft &draft : drafts)
    RX_TRY(readKernelResources(*draft.target, draft.program));
  return {};
}

void addScheduling(OpPassManager &passes) { passes.addPass(createScheduleKernelsPass()); }

/// Schedules kernels that spill again, with more room each time. One that never fits is still
/// right.
Result<> buildWithoutScratch(Workspace &workspace, MutableArrayRef<Draft> drafts) {
  constexpr int kMostRetries = 5;
  RX_TRY(buildCodeObjects(drafts));
  for (int retry = 0; retry < kMostRetries; ++retry) {
    bool spills = false;
    for (Draft &draft : drafts)
      if (draft.countSpills()) {
        spills = true;
        RX_TRY(draft.revise(workspace, *draft.scheduled, addScheduling));
      }
    if (!spills)
      break;
    RX_TRY(buildCodeObjects(drafts));
  }
  return {};
}

} // namespace

Result<const Target *> targetNamed(std::string_view name) {
  if (const Target *target = findTarget(name))
    return target;
  return fail("unknown target '", name, "'; choose from ", listOf(kTargets, &Target::name));
}

Result<PipelineOptions> pipelineFor(const Target &target, const ModelOptions &options) {
  return PipelineOptions{&target, RX_TRY(precisionNamed(options.precision)), options.forceRewrites};
}

Result<OwningOpRef<ModuleOp>> fuseKernels(Workspace &workspace, ModuleOp imported,
                                          const PipelineOptions &options, Book &book) {
  Progress progress(toText("Optimising for ", options.target->name));
  OwningOpRef<ModuleOp> module = RX_TRY(workspace.transform(
      imported, [&](OpPassManager &passes) { buildRewriteStage(passes, options); }));
  if (!book.isEmpty())
    RX_TRY(book.apply(contractionSites(*module, options.precision), options));
  RX_TRY(workspace.run(*module, [&](OpPassManager &passes) { buildFusionStage(passes, options); }));
  if (!book.isEmpty())
    RX_TRY(book.apply(kernelSites(*module), options));
  return module;
}

Result<Compilation> packageKernels(Workspace &workspace, ModuleOp imported,
                                   ArrayRef<ModuleOp> fused, const std::string &precision,
                                   bool buildsCode) {
  PackageBuilder builder(workspace, {.precision = precision});
  RX_TRY(builder.addInterface(imported));
  std::vector<Draft> drafts;
  for (ModuleOp module : fused) {
    Progress progress(toText("Scheduling for ", targetOf(module).name));
    RX_TRY(drafts.emplace_back(&targetOf(module)).revise(workspace, module, buildScheduleStage));
  }
  if (buildsCode)
    RX_TRY(buildWithoutScratch(workspace, drafts));

  Compilation compilation;
  for (Draft &draft : drafts) {
    const std::vector<std::string> &units =
        compilation.sources.emplace_back(std::move(draft.units));
    Program &program = builder.package.programs.emplace_back(std::move(draft.program));
    program.scheduledIr = {printIr(*draft.scheduled)};
    program.codeHash = digestOf(std::vector<std::string_view>(units.begin(), units.end()));
    program.rewrites = rewritesOf(*draft.scheduled);
    program.plan = RX_TRY(builder.buildPlan(*draft.scheduled, draft.emitted));
  }
  if (Result<> valid = validatePackage(builder.package); !valid)
    return fail("cannot package the model: ", valid.error());
  compilation.package = std::move(builder.package);
  return compilation;
}

Result<Compilation> generateKernels(Workspace &workspace, ModuleOp imported,
                                    ArrayRef<const Target *> targets, const ModelOptions &options,
                                    bool buildsCode) {
  Book book = RX_TRY(Book::open(options));
  std::vector<OwningOpRef<ModuleOp>> fused;
  for (const Target *target : targets)
    fused.push_back(
        RX_TRY(fuseKernels(workspace, imported, RX_TRY(pipelineFor(*target, options)), book)));
  RX_TRY(book.checkConfigWasUsed());
  Compilation compilation = RX_TRY(packageKernels(
      workspace, imported, llvm::map_to_vector(fused, [](auto &module) { return *module; }),
      options.precision, buildsCode));
  for (Program &program : compilation.package.programs)
    for (const Record &record : book.used)
      if (record.key.target == program.target && !record.config.empty())
        program.tuning.push_back(choiceOf(record));
  return compilation;
}

Result<LoneKernel> buildLoneKernel(Workspace &workspace, ModuleOp module, bool maySpill) {
  Draft draft(&targetOf(module));
  RX_TRY(draft.revise(workspace, module, addScheduling));
  RX_TRY(maySpill ? buildWithoutScratch(workspace, draft) : buildCodeObjects(draft));
  if (!maySpill && draft.countSpills())
    return fail(kSpills, draft.program.kernels.front().scratchBytes, " bytes a thread");
  draft.program.scheduledIr = {printIr(*draft.scheduled)};
  AffineMap grid = cast<KernelOp>(subjectOf(*draft.scheduled)).getGridAttr().getSizes().getValue();
  return LoneKernel{draft.program, draft.emitted.kernels.front(), grid.getSingleConstantResult()};
}

Result<Compilation> compileModel(const Path &model, ArrayRef<const Target *> targets,
                                 const ModelOptions &options) {
  std::shared_ptr<Workspace> workspace = Workspace::create();
  OwningOpRef<ModuleOp> imported = RX_TRY(workspace->import(model, options));
  return generateKernels(*workspace, *imported, targets, options, /*buildsCode=*/true);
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
  if (program.scheduledIr.empty())
    return cannotEmulate("it has no IR");
  std::shared_ptr<Workspace> workspace = Workspace::create();
  Result<OwningOpRef<ModuleOp>> parsed = workspace->parse(program.scheduledIr.front().view);
  if (!parsed)
    return cannotEmulate(parsed.error());
  OwningOpRef<ModuleOp> &scheduled = *parsed;
  Result<EmittedModule> emitted = workspace->check(emitHip(*scheduled));
  if (!emitted)
    return cannotEmulate(emitted.error());
  if (!matches(*workspace, *scheduled, *emitted, package, program).value_or(false))
    return cannotEmulate("its plan is not the one that its IR gives");

  std::vector<std::string> units = splitIntoUnits(*emitted, unitCountFor(*emitted, 10),
                                                  deviceHeaderText({"emulator/emulator.h"}));
  std::vector<Path> libraries = RX_TRY(
      buildInParallel<Path>("Building kernels for the emulator", units.size(), [&](size_t index) {
        return buildEmulatorLibrary(units[index], isWorthOptimizing(program.plan));
      }));
  return openEmulator(program.target, libraries);
}

} // namespace rx
