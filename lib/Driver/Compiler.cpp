#include "Compiler.h"

#include "Parallel.h"
#include "Toolchain.h"
#include "override/Override.h"
#include "package/KernelSet.h"
#include "package/PlanBuilder.h"
#include "rx/IR/Control.h"
#include "rx/IR/Ranged.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Spills.h"
#include "rx/Support/Gpus.h"
#include "rx/Tune/Search.h"
#include "tune/Book.h"

namespace rx {
namespace {

/// Translation units. Each parses the prelude again, and their count must not depend on the
/// machine, or packages would differ between machines.
struct Units {
  /// Deals out the generated kernels. A hand-written one could change the meaning of what follows
  /// it, so it has a unit to itself, with only the headers that it was checked with.
  Units(const EmittedModule &emitted, size_t kernelsPerUnit) {
    constexpr size_t kMostUnits = 16;
    size_t generated = llvm::count_if(emitted.kernels, std::not_fn(isHandWritten));
    size_t count = std::min(kMostUnits, llvm::divideCeil(generated, kernelsPerUnit)), dealt = 0;
    texts.assign(count, emitted.prelude);
    for (const EmittedKernel &kernel : emitted.kernels) {
      ofKernel.push_back(isHandWritten(kernel) ? texts.size() : dealt++ % count);
      if (isHandWritten(kernel))
        texts.push_back(deviceHeaderText(kernel.headers));
      texts[ofKernel.back()] += kernel.text;
    }
  }

  std::vector<std::string> texts;
  std::vector<size_t> ofKernel;
};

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

/// A bucket's kernels for one target.
struct Scheduled {
  /// What some passes make of `module`.
  static Result<Scheduled> from(Workspace &workspace, ModuleOp module,
                                function_ref<void(OpPassManager &)> addPasses) {
    return of(workspace, RX_TRY(workspace.transform(module, addPasses)));
  }

  static Result<Scheduled> of(Workspace &workspace, OwningOpRef<ModuleOp> module) {
    EmittedModule emitted = RX_TRY(workspace.check(emitHip(*module)));
    RX_TRY(emitOverrides(*module, emitted));
    return Scheduled{workspace.shared_from_this(), std::move(module), std::move(emitted)};
  }

  bool hasHostSizes() const {
    FunctionOpInterface main = mainOf(*module);
    return main && llvm::any_of(llvm::seq(main.getNumArguments()), [&](unsigned index) {
             return main.getArgAttr(index, kHostSizeAttr);
           });
  }

  std::shared_ptr<Workspace> workspace;
  OwningOpRef<ModuleOp> module;
  EmittedModule emitted;
};

EmittedModule joinKernelsOf(ArrayRef<Scheduled> buckets) {
  return joinKernels(
      llvm::map_to_vector(buckets, [](const Scheduled &bucket) { return &bucket.emitted; }),
      std::ranges::any_of(buckets, &Scheduled::hasHostSizes));
}

Result<Plan> planOf(ArrayRef<Scheduled> buckets, const EmittedModule &emitted,
                    PackageBuilder &shared) {
  PlanBuilder builder(shared, emitted);
  for (const Scheduled &bucket : buckets)
    RX_TRY(builder.addBucket(*bucket.workspace, *bucket.module));
  return std::move(builder.plan);
}

void addScheduling(OpPassManager &passes) { passes.addPass(createScheduleKernelsPass()); }

/// One target's kernels, whose schedules may still change.
struct Draft {
  explicit Draft(std::vector<Scheduled> scheduled, bool isOneUnit = false)
      : target(&targetOf(*scheduled.front().module)), buckets(std::move(scheduled)),
        isOneUnit(isOneUnit) {
    program.target = target->name;
    join();
  }
  explicit Draft(Scheduled only) : Draft(vectorOf(std::move(only))) {}

  /// Adds one to the spills of each kernel that uses scratch memory, and gives the buckets that
  /// have any. NVIDIA's L1 holds a few spilled registers at less cost than a smaller tile.
  SetVector<Scheduled *> countSpills() {
    constexpr int64_t kCheapSpillBytes = 96;
    SetVector<Scheduled *> spilling;
    for (Scheduled &bucket : buckets)
      bucket.module->walk([&](KernelOp kernel) {
        int64_t scratchBytes = program.kernels[emitted.kernelIndex.at(kernel)].scratchBytes;
        if ((target->isAmd || kernel.getSkeleton() == Skeleton::Contract) &&
            scratchBytes > (target->isAmd ? 0 : kCheapSpillBytes)) {
          kernel->setAttr(kSpillsAttr, Builder(kernel).getI64IntegerAttr(spillsOf(kernel) + 1));
          spilling.insert(&bucket);
        }
      });
    return spilling;
  }

  Result<> scheduleAgain(ArrayRef<Scheduled *> some) {
    std::vector<Scheduled> revised =
        RX_TRY(mapInParallel<Scheduled>("Scheduling again", some.size(), [&](size_t index) {
          return Scheduled::from(*some[index]->workspace, *some[index]->module, addScheduling);
        }));
    for (auto [bucket, revision] : llvm::zip_equal(some, revised))
      *bucket = std::move(revision);
    join();
    return {};
  }

  const Target *target;
  std::vector<Scheduled> buckets;
  bool isOneUnit;
  EmittedModule emitted;
  std::vector<std::string> units;
  Program program;

private:
  static std::vector<Scheduled> vectorOf(Scheduled only) {
    std::vector<Scheduled> one;
    one.push_back(std::move(only));
    return one;
  }

  /// Deals `kernels` into new units, after those that there are.
  void addUnits(const EmittedModule &kernels) {
    // NVRTC is slow for each kernel but quick to start; clang is the reverse, but still
    // gains from a second core.
    size_t half = std::max<size_t>(llvm::divideCeil(kernels.kernels.size(), 2), 1);
    size_t kernelsPerUnit = target->isAmd ? std::min<size_t>(half, 6) : 1;
    Units added(kernels, isOneUnit ? 2 * half : kernelsPerUnit);
    for (auto [kernel, unit] : llvm::zip_equal(kernels.kernels, added.ofKernel))
      unitByName[kernel.name] = static_cast<int64_t>(units.size() + unit);
    llvm::append_range(units, added.texts);
  }

  /// Puts the buckets' kernels in units. One whose text stays keeps its code.
  void join() {
    emitted = joinKernelsOf(buckets);
    std::vector<std::string> before = units;
    // Among many buckets nearly every unit has a kernel that spills. So the units stay as they
    // are, though that kernel is never launched, and only its successor is built.
    if (buckets.size() == 1) {
      units.clear();
      unitByName.clear();
    }
    EmittedModule missing;
    missing.prelude = emitted.prelude;
    llvm::copy_if(emitted.kernels, std::back_inserter(missing.kernels),
                  [&](const EmittedKernel &kernel) { return !unitByName.contains(kernel.name); });
    addUnits(missing);
    before.resize(units.size());
    program.codeObjects.resize(units.size());
    for (auto [old, text, codeObject] : llvm::zip_equal(before, units, program.codeObjects))
      if (old != text)
        codeObject = {};
    program.kernels.clear();
    for (const EmittedKernel &kernel : emitted.kernels)
      program.kernels.push_back(
          {kernel.name, unitByName.at(kernel.name), kernel.threads, kernel.dynamicLdsBytes});
  }

  llvm::StringMap<int64_t> unitByName;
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
      RX_TRY(mapInParallel<Bytes>("Building code objects", units.size(), [&](size_t index) {
        return buildCodeObject(*units[index].target, *units[index].source);
      }));
  for (auto [unit, codeObject] : llvm::zip_equal(units, built))
    *unit.codeObject = codeObject;
  for (Draft &draft : drafts)
    RX_TRY(readKernelResources(*draft.target, draft.program));
  return {};
}

/// Schedules kernels that spill again, with more room each time. One that never fits is still
/// right.
Result<> buildWithoutScratch(MutableArrayRef<Draft> drafts) {
  constexpr int kMostRetries = 5;
  RX_TRY(buildCodeObjects(drafts));
  for (int retry = 0; retry < kMostRetries; ++retry) {
    bool spills = false;
    for (Draft &draft : drafts)
      if (SetVector<Scheduled *> spilling = draft.countSpills(); !spilling.empty()) {
        spills = true;
        RX_TRY(draft.scheduleAgain(spilling.getArrayRef()));
      }
    if (!spills)
      break;
    RX_TRY(buildCodeObjects(drafts));
  }
  return {};
}

/// `imported` gives the interface.
Result<Compilation> packageDrafts(Workspace &workspace, ModuleOp imported,
                                  MutableArrayRef<Draft> drafts, const std::string &precision,
                                  bool buildsCode) {
  PackageBuilder builder({.precision = precision});
  RX_TRY(builder.addInterface(workspace, imported));
  if (buildsCode)
    RX_TRY(buildWithoutScratch(drafts));

  Compilation compilation;
  for (Draft &draft : drafts) {
    const std::vector<std::string> &units =
        compilation.sources.emplace_back(std::move(draft.units));
    Program &program = builder.package.programs.emplace_back(std::move(draft.program));
    program.plan = RX_TRY(planOf(draft.buckets, draft.emitted, builder));
    program.scheduledIr =
        RX_TRY(mapInParallel<Bytes>("Packaging", draft.buckets.size(), [&](size_t index) {
          return printIr(*draft.buckets[index].module);
        }));
    program.codeHash = digestOf(std::vector<std::string_view>(units.begin(), units.end()));
    program.rewrites = rewritesOf(*draft.buckets.back().module);
  }
  if (Result<> valid = validatePackage(builder.package); !valid)
    return fail("cannot package the model: ", valid.error());
  compilation.package = std::move(builder.package);
  return compilation;
}

} // namespace

Result<const Target *> targetNamed(std::string_view name) {
  if (const Target *target = findTarget(name))
    return target;
  for (const Gpu &gpu : kGpus)
    if (StringRef(gpu.name).equals_insensitive(name))
      return fail(gpu.name, " is a GPU; give its target, ", gpu.target);
  return fail("unknown target '", name, "'; choose from ", listOf(kTargets, &Target::name));
}

Result<PipelineOptions> pipelineFor(const Target &target, const ModelOptions &options) {
  return PipelineOptions{&target, RX_TRY(precisionNamed(options.precision)), options.forceRewrites};
}

Result<OwningOpRef<ModuleOp>> fuseKernels(Workspace &workspace, ModuleOp imported,
                                          const PipelineOptions &options, Book &book,
                                          std::vector<Site> *sites) {
  Progress progress(toText("Optimising for ", options.target->name));
  OwningOpRef<ModuleOp> module = RX_TRY(workspace.transform(
      imported, [&](OpPassManager &passes) { buildRewriteStage(passes, options); }));
  if (!book.isEmpty())
    RX_TRY(book.apply(contractionSites(*module, options.precision), options));
  RX_TRY(workspace.run(*module, [&](OpPassManager &passes) { buildFusionStage(passes, options); }));
  if (sites)
    *sites = kernelSites(*module);
  if (!book.isEmpty())
    RX_TRY(book.apply(sites ? *sites : kernelSites(*module), options));
  return module;
}

Result<Compilation> packageKernels(Workspace &workspace, ModuleOp imported, ModuleOp fused,
                                   const std::string &precision, bool buildsCode) {
  Draft draft(RX_TRY(Scheduled::from(workspace, fused, buildScheduleStage)));
  return packageDrafts(workspace, imported, draft, precision, buildsCode);
}

Result<Compilation> generateKernels(const ImportedModel &model, ArrayRef<const Target *> targets,
                                    const ModelOptions &options, bool buildsCode, bool isOneUnit) {
  Overrides overrides = RX_TRY(Overrides::read(options.overrides));
  if (!overrides.isEmpty() && !rangesOf(options).empty())
    return fail("a hand-written kernel needs fixed sizes; give --dim without a range");
  // A database connection serves one thread.
  std::vector<Book> books;
  while (books.size() < model.buckets.size())
    books.push_back(RX_TRY(Book::open(options)));
  SmallVector<Draft, 0> drafts;
  for (const Target *target : targets) {
    PipelineOptions pipeline = RX_TRY(pipelineFor(*target, options));
    auto schedule = [&](size_t index) -> Result<Scheduled> {
      Workspace &workspace = *model.buckets[index]->workspace;
      std::vector<Site> sites;
      OwningOpRef<ModuleOp> fused =
          RX_TRY(fuseKernels(workspace, *model.buckets[index]->module, pipeline, books[index],
                             overrides.isEmpty() ? nullptr : &sites));
      overrides.apply(sites);
      return Scheduled::from(workspace, *fused, buildScheduleStage);
    };
    drafts.emplace_back(RX_TRY(mapInParallel<Scheduled>(toText("Optimising for ", target->name),
                                                        books.size(), schedule)),
                        isOneUnit);
  }
  for (const Book &book : llvm::drop_begin(books))
    books.front().absorb(book);
  RX_TRY(books.front().checkConfigWasUsed());
  RX_TRY(overrides.checkAllWereUsed());
  Compilation compilation = RX_TRY(packageDrafts(*model.whole->workspace, *model.whole->module,
                                                 drafts, options.precision, buildsCode));
  for (Program &program : compilation.package.programs)
    for (const Record &record : books.front().used)
      if (record.key.target == program.target && !record.config.empty())
        program.tuning.push_back(choiceOf(record));
  return compilation;
}

Result<LoneKernel> buildLoneKernel(Workspace &workspace, ModuleOp module, bool maySpill) {
  Draft draft(RX_TRY(Scheduled::from(workspace, module, addScheduling)));
  RX_TRY(maySpill ? buildWithoutScratch(draft) : buildCodeObjects(draft));
  if (!maySpill && !draft.countSpills().empty())
    return fail(kSpills, draft.program.kernels.front().scratchBytes, " bytes a thread");
  ModuleOp scheduled = *draft.buckets.front().module;
  draft.program.scheduledIr = {printIr(scheduled)};
  AffineMap grid = cast<KernelOp>(subjectOf(scheduled)).getGridAttr().getSizes().getValue();
  return LoneKernel{draft.program, draft.emitted.kernels.front(), grid.getSingleConstantResult(),
                    draft.units.front()};
}

Result<Compilation> compileModel(const Path &model, ArrayRef<const Target *> targets,
                                 const ModelOptions &options) {
  return generateKernels(RX_TRY(importInBuckets(OnnxFile(model.string()), options)), targets,
                         options, /*buildsCode=*/true);
}

/// The kernels that `program`'s IR gives, if they are its own and can run on its plan.
static Result<EmittedModule> emitAgain(const Package &package, const Program &program) {
  auto parse = [&](size_t index) -> Result<Scheduled> {
    std::shared_ptr<Workspace> workspace = Workspace::create();
    return Scheduled::of(*workspace, RX_TRY(workspace->parse(program.scheduledIr[index].view)));
  };
  std::vector<Scheduled> buckets =
      RX_TRY(mapInParallel<Scheduled>("Reading kernels", program.scheduledIr.size(), parse));
  EmittedModule emitted = joinKernelsOf(buckets);
  PackageBuilder shared(package);
  if (Result<Plan> plan = planOf(buckets, emitted, shared);
      !plan || *plan != program.plan ||
      !std::ranges::equal(emitted.kernels, program.kernels, {}, &EmittedKernel::name,
                          &KernelInfo::name))
    return fail("its plan is not the one that its IR gives");
  emitted.kernelIndex.clear();
  return emitted;
}

std::string emulatorHeader() { return deviceHeaderText({"emulator/emulator.h"}); }

Result<std::vector<Path>> buildEmulatorLibraries(const Package &package, const Program &program,
                                                 bool allowsHostCode) {
  Result<EmittedModule> emitted = emitAgain(package, program);
  if (!emitted)
    return fail("cannot emulate the package: ", emitted.error(),
                "; compile the model again with this rocm-graph");
  if (!allowsHostCode && llvm::any_of(emitted->kernels, isHandWritten))
    return fail("the emulator would run a hand-written kernel as a program on this computer; if ",
                "you trust it, give --allow-host-code to `rocm-graph run` or `verify`");
  std::vector<std::string> units = Units(*emitted, 10).texts;
  return mapInParallel<Path>("Building kernels for the emulator", units.size(), [&](size_t index) {
    return buildEmulatorLibrary(emulatorHeader() + units[index], isWorthOptimizing(program.plan));
  });
}

Result<std::shared_ptr<Device>> emulate(const Package &package, const Program &program,
                                        bool allowsHostCode) {
  return openEmulator(program.target,
                      RX_TRY(buildEmulatorLibraries(package, program, allowsHostCode)));
}

} // namespace rx
