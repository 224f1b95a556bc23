#include "Tuner.h"

#include "../Progress.h"
#include "../Report.h"
#include "../Toolchain.h"
#include "Book.h"
#include "KernelTrials.h"
#include "LoweringTrials.h"
#include "StaticTrials.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Parallel.h"

#include <iostream>

namespace rx {
namespace {

constexpr double kDefaultSeconds = 30, kLoweringShare = 0.35;
/// A modelled gain, or one measured apart from the model, must be clearer than a kernel's.
constexpr double kLeastKernelGain = 1.01, kLeastLoweringGain = 1.04, kLeastModelledGain = 1.05;

constexpr double kLoadingPatience = 10;

using BuildFunction =
    std::function<Result<std::shared_ptr<Contender>>(const Site &, const Config &)>;

/// Totals over all uses of some sites, in microseconds.
struct Times {
  double untuned = 0, tuned = 0;
};

class Tuner {
public:
  Tuner(const TuneCommand &command, int index, TuningDatabase database, Watch &watch)
      : command(command), index(index), database(std::move(database)), watch(watch) {}

  Result<> run(TuneUpTo last, std::ostream &out) {
    RX_TRY(chooseDevice());
    inputs = RX_TRY(readNpyFiles(command.inputs));
    imported = RX_TRY(workspace->import(command.model, command.modelOptions));
    rewritten = RX_TRY(workspace->transform(
        *imported, [&](OpPassManager &passes) { buildRewriteStage(passes, pipeline); }));

    common.strategy = RX_TRY(strategyNamed(command.strategy));
    common.seed = command.seed;
    common.timeoutSeconds = command.timeoutSeconds;
    common.model = digestOfModule(*rewritten) + "-" + command.modelOptions.precision;
    common.checkToolchain = [&]() -> Result<> {
      RX_TRY(buildCodeObject(*pipeline.target, toText("// ", microsecondsSince1970(), '\n')));
      return {};
    };
    budget = budgetOf(command);
    if (int64_t count = std::ssize(command.gpus); command.trials) {
      int64_t share = *command.trials / count + (index < *command.trials % count);
      budget.trials = static_cast<double>(share);
    }
    OwningOpRef<ModuleOp> fused = RX_TRY(tuneLowerings());
    if (last == TuneUpTo::Lowerings)
      return {};
    RX_TRY(tuneKernels(*fused));
    report(out);
    return {};
  }

private:
  Result<> chooseDevice() {
    std::string target = command.target;
    device = kModelledDevice;
    if (!command.isStatic) {
      Result<std::shared_ptr<Device>> opened = openGpu(command.gpus[index]);
      if (!opened)
        return fail(opened.error(), "; tune on the GPU, or use --static --target T");
      gpu = *opened;
      device = gpu->description();
      if (!target.empty() && target != gpu->target())
        return fail("the GPU is ", device, ", whose timings say nothing of ", target,
                    "; tune on that GPU, or add --static");
      target = gpu->target();
    }
    pipeline = RX_TRY(pipelineFor(*RX_TRY(targetNamed(target)), command.modelOptions));
    return {};
  }

  Result<std::shared_ptr<Rig>> openRig() {
    if (!rig)
      rig = RX_TRY(Rig::create(gpu));
    return rig;
  }

  /// Deals the sites out, the slowest first.
  std::vector<Site> shareOf(std::vector<Site> sites, Share share) const {
    if (share.count == 1)
      return sites;
    std::vector<std::pair<double, size_t>> ranked;
    for (auto [position, site] : llvm::enumerate(sites))
      ranked.emplace_back(-spaceOf(site, pipeline).front().modelledSeconds *
                              static_cast<double>(site.ops.size()),
                          position);
    llvm::sort(ranked);
    std::vector<Site> dealt;
    for (size_t rank = share.index; rank < ranked.size(); rank += share.count)
      dealt.push_back(sites[ranked[rank].second]);
    return dealt;
  }

  Share gpuShare() const { return {index, static_cast<int>(command.gpus.size())}; }

  /// Runs a step that loads whole models, for which `trial` takes the blame.
  Result<> guarded(const Trial &trial, function_ref<Result<>()> step) {
    auto reservation = RX_TRY(openRig())->reserve();
    auto guard = watch.guard(trial, Watch::Step::Run, kLoadingPatience * command.timeoutSeconds);
    return step();
  }

  std::vector<Task> tasksOf(ArrayRef<Site> sites, const BuildFunction &build) const {
    std::vector<Task> tasks;
    for (const Site &site : sites) {
      Task task{site.record, spaceOf(site, pipeline), std::ssize(site.ops),
                std::bind_front(build, std::cref(site))};
      task.record.key.device = device;
      task.record.key.compiler = compilerVersion();
      tasks.push_back(std::move(task));
    }
    return tasks;
  }

  Result<SearchResult> runSearch(ArrayRef<Task> tasks, SearchOptions options,
                                 const char *activity) {
    Progress progress(activity);
    options.afterTrial = [&](const Trial &trial) {
      ++outcomes[trial.outcome];
      progress.finishStep();
    };
    if (gpu)
      options.reserveGpu = [&] { return rig->reserve(); };
    SearchResult result = RX_TRY(search(tasks, options, database, watch));
    for (const std::string &cause : result.skipped)
      std::cerr << "Not tuning " << cause << ".\n";
    budget = {budget.seconds - result.spent.seconds, budget.trials - result.spent.trials};
    return result;
  }

  /// `rewritten`, fused with these lowerings.
  Result<OwningOpRef<ModuleOp>> fuse(const llvm::StringMap<Config> &lowerings) {
    OwningOpRef<ModuleOp> module = rewritten->clone();
    for (const Site &site : contractionSites(*module, pipeline.precision))
      configure(site, lowerings.lookup(site.record.key.site));
    RX_TRY(workspace->run(*module,
                          [&](OpPassManager &passes) { buildFusionStage(passes, pipeline); }));
    return module;
  }

  Result<Package> package(ModuleOp fused) {
    return RX_TRY(packageKernels(*workspace, *imported, fused, command.modelOptions.precision,
                                 /*buildsCode=*/true))
        .package;
  }

  /// The stored winners, as far as they are still in their spaces.
  Result<llvm::StringMap<Config>> winnersOf(ArrayRef<Task> tasks) {
    llvm::StringMap<Config> winners;
    for (const Task &task : tasks)
      if (std::optional<Record> record = RX_TRY(database.recordOf(task.record.key));
          record && std::ranges::count(task.space, record->config, &Candidate::config))
        winners[record->key.site] = record->config;
    return winners;
  }

  /// Whether the whole model is right and faster with the lowerings `after`. A failure is stored
  /// as a trial of `site`, so that it happens once.
  Result<bool> improvesModel(LoweringTrials &trials, const llvm::StringMap<Config> &before,
                             const llvm::StringMap<Config> &after, const std::string &site) {
    Trial trial{.key = {site, std::string(pipeline.target->name), device, compilerVersion()},
                .name = "the model with new lowerings",
                .config = {{"lowerings", after.size()}}};
    if (!RX_TRY(database.trialsOf(trial.key)).empty())
      return false;
    Package incumbent = RX_TRY(package(*RX_TRY(fuse(before))));
    Package challenger = RX_TRY(package(*RX_TRY(fuse(after))));
    bool improves = false;
    RX_TRY(guarded(trial, [&] {
      Result<LoweringTrials::Comparison> compared =
          trials.compare(incumbent, challenger, inputs, command.seed);
      if (!compared)
        watch.abandon(Outcome::Crashed, compared.error());
      if (compared->flaw)
        watch.abandon(Outcome::Wrong, compared->flaw->description);
      improves = compared->speedUp > 1;
      return Result<>();
    }));
    return improves;
  }

  /// Keeps the lowerings of `before` unless those of `records` improve the whole model.
  Result<> vetLowerings(LoweringTrials &trials, const llvm::StringMap<Config> &before,
                        std::vector<Record> &records) {
    llvm::StringMap<Config> after = before;
    bool hasChanged = false;
    std::string round = common.model;
    for (const Record &record : records) {
      hasChanged |= std::exchange(after[record.key.site], record.config) != record.config;
      round += toText(record.key.site, record.trials);
    }
    if (!hasChanged || RX_TRY(improvesModel(trials, before, after, shortDigestOf(round))))
      return {};
    for (Record &record : records) {
      std::pair progress(record.trials, record.finished);
      record.config.clear();
      record.microseconds = record.untunedMicroseconds;
      record = RX_TRY(database.recordOf(record.key)).value_or(record);
      std::tie(record.trials, record.finished) = progress;
    }
    return {};
  }

  /// The model, fused with the best lowerings.
  Result<OwningOpRef<ModuleOp>> tuneLowerings() {
    std::vector<Site> shard =
        shareOf(contractionSites(*rewritten, pipeline.precision), command.shard);
    std::vector<Site> sites = shareOf(shard, gpuShare());
    // Compiled code says nothing of lowerings that the cost model did not know, but a GPU may have.
    if (command.isStatic) {
      Book book = RX_TRY(Book::open(command.modelOptions));
      RX_TRY(book.apply(sites, pipeline));
      llvm::StringMap<Config> stored;
      for (const Record &record : book.used)
        stored[record.key.site] = record.config;
      return fuse(stored);
    }
    std::optional<LoweringTrials> trials;
    std::vector<Task> tasks = tasksOf(
        sites, [&](const Site &site, const Config &config) { return trials->build(site, config); });
    SearchOptions options = common;
    options.budget = {budget.seconds * kLoweringShare, std::floor(budget.trials * kLoweringShare)};
    options.leastGain = kLeastLoweringGain;
    options.prepare = [&]() -> Result<> {
      trials.emplace(RX_TRY(openRig()), pipeline, command.modelOptions.precision);
      return guarded({.name = "model"}, [&] { return trials->load(sites, command.seed); });
    };
    std::vector<Record> records = RX_TRY(runSearch(tasks, options, "Tuning lowerings")).records;
    if (trials)
      RX_TRY(vetLowerings(*trials, RX_TRY(winnersOf(tasks)), records));
    RX_TRY(keep(tasks, records));
    return fuse(RX_TRY(winnersOf(tasksOf(shard, nullptr))));
  }

  /// The shard's share of the untuned model's kernels, and those that only its own lowerings give.
  Result<std::vector<Site>> kernelsOfShard(ModuleOp fused) {
    std::vector<Site> sites = kernelSites(fused);
    if (command.shard.count == 1)
      return sites;
    OwningOpRef<ModuleOp> untuned = RX_TRY(fuse({}));
    std::vector<Site> all = kernelSites(*untuned);
    llvm::StringSet<> others;
    for (const Site &site : all)
      others.insert(site.record.key.site);
    for (const Site &site : shareOf(all, command.shard))
      others.erase(site.record.key.site);
    std::erase_if(sites, [&](const Site &site) { return others.contains(site.record.key.site); });
    return sites;
  }

  Result<> tuneKernels(ModuleOp fused) {
    std::vector<Site> sites = shareOf(RX_TRY(kernelsOfShard(fused)), gpuShare());
    std::optional<KernelTrials> trials;
    std::vector<Task> tasks = tasksOf(sites, [&](const Site &site, const Config &config) {
      return gpu ? trials->build(site, config) : buildStatically(site, config, command.seed);
    });
    SearchOptions options = common;
    options.budget = budget;
    options.leastGain = gpu ? kLeastKernelGain : kLeastModelledGain;
    options.baselineMicroseconds = command.baselineMicroseconds.value_or(0);
    options.timesAllFirst = gpu != nullptr;
    if (gpu)
      options.prepare = [&]() -> Result<> {
        trials.emplace(RX_TRY(openRig()), fused, command.modelOptions.precision);
        Package model = RX_TRY(package(fused));
        return guarded({.name = "model"},
                       [&] { return trials->load(model, inputs, command.seed); });
      };
    kernelTimes = RX_TRY(keep(tasks, RX_TRY(runSearch(tasks, options, "Tuning kernels")).records));
    return {};
  }

  /// Stores new records, and notes every gain, old or new, for the report.
  Result<Times> keep(ArrayRef<Task> tasks, ArrayRef<Record> records) {
    for (const Record &record : records)
      RX_TRY(database.put(record));
    Times times;
    for (const Task &task : tasks)
      if (std::optional<Record> record = RX_TRY(database.recordOf(task.record.key))) {
        times.untuned += static_cast<double>(task.uses) * record->untunedMicroseconds;
        times.tuned += static_cast<double>(task.uses) * record->microseconds;
        if (!record->config.empty())
          gains.push_back(choiceOf(*record));
      }
    siteCount += tasks.size();
    return times;
  }

  void report(std::ostream &out) {
    int64_t trials = 0;
    for (auto [outcome, count] : outcomes)
      trials += count;
    // In one piece, as other workers write too.
    std::ostringstream text;
    if (!gains.empty())
      printChoices(text, gains);
    text << (gpu ? "Measured on " + device : toText("Modelled for ", pipeline.target->name)) << ": "
         << counted(trials, "new trial") << " (" << outcomes[Outcome::NotBuilt] << " not built, "
         << outcomes[Outcome::Wrong] << " wrong); " << gains.size() << " of "
         << counted(siteCount, "site") << " improved\n"
         << "The kernels' times add up to " << decimal(kernelTimes.tuned) << " us, and to "
         << decimal(kernelTimes.untuned) << " us with untuned schedules\n";
    out << text.str() << std::flush;
  }

  const TuneCommand &command;
  int index;
  TuningDatabase database;
  Watch &watch;
  std::shared_ptr<Device> gpu;
  std::string device;
  std::shared_ptr<Rig> rig;
  PipelineOptions pipeline;
  NamedTensors inputs;
  std::shared_ptr<Workspace> workspace = Workspace::create();
  OwningOpRef<ModuleOp> imported, rewritten;
  SearchOptions common;
  /// What is left.
  Budget budget;

  std::map<Outcome, int64_t> outcomes;
  std::vector<TunedChoice> gains;
  size_t siteCount = 0;
  Times kernelTimes;
};

} // namespace

Budget budgetOf(const TuneCommand &command) {
  bool isOpenEnded = command.trials || command.strategy == "exhaustive";
  return {command.seconds.value_or(isOpenEnded ? INFINITY : kDefaultSeconds),
          command.trials ? static_cast<double>(*command.trials) : INFINITY};
}

Result<> tuneShare(const TuneCommand &command, int index, TuneUpTo last, Watch &watch,
                   const std::optional<Trial> &casualty, std::ostream &out) {
  unsigned jobs =
      command.jobs > 0 ? command.jobs : llvm::hardware_concurrency().compute_thread_count();
  llvm::parallel::strategy =
      llvm::hardware_concurrency(std::max<unsigned>(jobs / command.gpus.size(), 1));
  TuningDatabase database =
      RX_TRY(TuningDatabase::open(command.modelOptions.database, TuningDatabase::Access::Write));
  if (casualty) {
    std::cerr << "A trial of " << casualty->name << " failed: " << casualty->detail << ".\n";
    RX_TRY(database.add(*casualty));
  }
  return Tuner(command, index, std::move(database), watch).run(last, out);
}

} // namespace rx
