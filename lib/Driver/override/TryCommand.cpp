#include "../Overwrite.h"
#include "../TemporaryFolder.h"
#include "../Toolchain.h"
#include "Proposal.h"
#include "Stage.h"

#include <nlohmann/json.hpp>

namespace rx {
namespace {
using Json = nlohmann::ordered_json;
using Generator = std::mt19937_64;

constexpr double kLoadingPatience = 10;
/// The name of a trial while it is built.
constexpr const char *kBuilding = "build";

double normal(Generator &generator) { return std::normal_distribution<double>()(generator); }
bool oneIn(uint64_t count, Generator &generator) { return generator() % count == 0; }

struct Distribution {
  const char *name;
  double (*draw)(Generator &);
  /// Catches a kernel that does its work only where it finds poison.
  bool overwrites = false;
};

/// The last stays in place for timing.
constexpr Distribution kDistributions[] = {
    {"normal", normal},
    {"positive", [](Generator &g) { return std::uniform_real_distribution<double>()(g); }},
    {"large", [](Generator &g) { return 30 * normal(g); }},
    {"small", [](Generator &g) { return 1e-4 * normal(g); }},
    // A variance taken as E[x^2] - E[x]^2 fails here.
    {"offset", [](Generator &g) { return 30 + normal(g); }},
    {"sparse", [](Generator &g) { return oneIn(4, g) ? normal(g) : 0; }},
    {"partly NaN", [](Generator &g) { return oneIn(512, g) ? NAN : normal(g); }},
    {"partly infinite", [](Generator &g) { return normal(g) * (oneIn(512, g) ? INFINITY : 1); }},
    {"normal", normal, /*overwrites=*/true}};

const char *outcomeOf(const Trial &trial) {
  StringRef detail = trial.detail;
  if (trial.outcome == Outcome::NotBuilt)
    return "does not build";
  if (trial.outcome == Outcome::Hung)
    return "never ends";
  if (trial.hasTime())
    return trial.outcome == Outcome::Right ? "right" : "unchecked";
  if (detail.contains("writes outside") || detail.contains("out of bounds"))
    return "out of bounds";
  if (detail.contains("writes nothing"))
    return "writes nothing";
  if (detail.contains("other bits"))
    return "not repeatable";
  return trial.outcome == Outcome::Wrong ? "wrong" : "crashes";
}

/// The work of the child process.
class Judge {
public:
  Judge(const TryCommand &command, Stage &stage, const Site &site, Watch &watch)
      : command(command), stage(stage), site(site), watch(watch) {}

  /// The text with the best parameters that the search finds. Its trials survive in `database`.
  Result<std::string> tune(const Proposal &proposal, TuningDatabase &database) {
    if (!stage.machine.gpu)
      return fail("tune does not time the emulator, and ", stage.machine.whyEmulated,
                  "; tune on the GPU, or check the kernel with `rocm-graph try`");
    Task task{.record = site.record, .space = {{{{"proposed", 0}}, 1}}};
    task.record.key.device = stage.machine.gpu->description();
    for (Config config : proposal.configs()) {
      config["proposed"] = 1;
      task.space.push_back({config, 1});
    }
    task.build = [&](const Config &config) -> Result<std::shared_ptr<Contender>> {
      std::optional<LoneKernel> built;
      if (!config.empty())
        built = RX_TRY(stage.build(site, proposal.pinnedTo(config)));
      return stage.trials->contenderFor(site, std::move(built));
    };
    SearchOptions options{.strategy = RX_TRY(strategyNamed(command.search->strategy)),
                          .seed = command.options.seed,
                          .budget = {command.search->seconds, command.search->trials},
                          .baselineMicroseconds = command.baselineMicroseconds,
                          .timeoutSeconds = command.limits.seconds};
    options.prepare = [&] { return load(nullptr); };
    options.reserveGpu = [&] { return stage.rig->reserve(); };
    RX_TRY(search({&task, 1}, options, database, watch));

    std::vector<Trial> trials = RX_TRY(database.trialsOf(task.record.key));
    SearchSpace space(task.space);
    History history(space, trials, {});
    size_t best = 1;
    for (const auto &observation : llvm::reverse(history.seen))
      best = observation.candidate == 0 ? best : observation.candidate;
    return proposal.pinnedTo(space[best].config);
  }

  /// Sets `trial`'s outcome and time.
  Result<> judge(std::string_view text, Trial &trial) {
    // A missing compiler is no fault of the text.
    RX_TRY(stage.build(site));
    Result<LoneKernel> built = building(trial, [&] { return stage.build(site, text); });
    if (!built) {
      trial.detail = built.error();
      return {};
    }
    if (!stage.machine.gpu && !stage.machine.allowsHostCode) {
      trial.outcome = Outcome::Unchecked;
      trial.detail = toText("it builds, and was not run: ", stage.machine.whyEmulated,
                            "; give --allow-host-code to emulate it");
      return {};
    }
    std::optional<Path> library;
    if (!stage.machine.gpu) {
      Result<Path> hosted =
          building(trial, [&] { return buildEmulatorLibrary(emulatorHeader() + built->source); });
      if (!hosted) {
        trial.detail = "for the emulator, " + hosted.error();
        return {};
      }
      library = *hosted;
    }
    RX_TRY(load(library ? &*library : nullptr));
    auto reservation = stage.machine.gpu ? stage.rig->reserve() : nullptr;
    std::vector<Use> uses = usesOf(*built);
    RX_TRY(check(trial, uses, kDistributions));
    if (!stage.machine.gpu)
      return {};
    RX_TRY(time(trial, *uses.front().theirs, *uses.front().ours));
    // A kernel can count its runs, and one that has stopped working is very fast.
    return check(trial, uses, ArrayRef(kDistributions).take_front());
  }

  Timing generated;

private:
  /// One place where the model launches the site's kernel.
  struct Use {
    Site site;
    std::shared_ptr<Contender> theirs, ours;
  };

  template <class Build>
  std::invoke_result_t<Build> building(Trial trial, const Build &build) {
    trial.name = kBuilding;
    // As a run, so that a compiler inside this process that crashes is blamed on the text.
    auto guard = watch.guard(trial, Watch::Step::Run, command.limits.seconds);
    return build();
  }

  /// A failure under it is not the proposal's.
  std::shared_ptr<void> guardOurs() {
    return watch.guard({.name = "model"}, Watch::Step::Run,
                       kLoadingPatience * std::max(command.limits.seconds, 30.0));
  }

  Result<> load(const Path *guest) {
    auto guard = guardOurs();
    return stage.trials ? Result<>() : stage.load(guest);
  }

  template <class Step>
  auto running(const Trial &trial, const Step &step) {
    auto guard = watch.guard(trial, Watch::Step::Run, command.limits.seconds);
    auto result = step();
    if (!result)
      watch.abandon(Outcome::Crashed, result.error());
    return *result;
  }

  /// Equal kernels meet different values, so one that is right in the first may be wrong in
  /// another.
  std::vector<Use> usesOf(const LoneKernel &built) {
    std::vector<Use> uses;
    for (Operation *op : site.ops)
      if (Site alone{.ops = {op}}; stage.trials->launchOf(alone))
        uses.push_back({alone, stage.trials->contenderFor(alone, built),
                        stage.trials->contenderFor(alone, {})});
    return uses;
  }

  Result<> check(Trial &trial, ArrayRef<Use> uses, ArrayRef<Distribution> distributions) {
    std::string whyUnchecked = "it does not run on these inputs; give others with --input";
    std::vector<bool> isChecked(uses.size());
    for (const Distribution &distribution : distributions) {
      stage.rig->lendsUsedMemory = distribution.overwrites;
      RX_TRY(redraw(distribution));
      for (auto [index, use] : llvm::enumerate(uses)) {
        // Old results would pass for evidence.
        if (distribution.overwrites && !isChecked[index])
          continue;
        std::string operands;
        {
          auto guard = guardOurs();
          // Some values, such as negative ones for a logarithm, leave nothing to compare.
          if (std::optional<Contender::Flaw> flaw = RX_TRY(use.ours->check(*use.ours))) {
            whyUnchecked = flaw->description;
            continue;
          }
          operands = RX_TRY(stage.trials->digestOfOperands(use.site));
        }
        std::optional<Contender::Flaw> flaw =
            running(trial, [&] { return use.theirs->check(*use.ours); });
        if (running(trial, [&] { return stage.trials->digestOfOperands(use.site); }) != operands)
          flaw = {"it writes outside its results, to an input"};
        trial.outcome = flaw ? Outcome::Wrong : Outcome::Right;
        isChecked[index] = true;
        if (flaw)
          watch.abandon(
              Outcome::Wrong,
              toText("on ", distribution.name, " inputs, ",
                     distribution.overwrites ? "over old results, " : "",
                     index > 0 ? toText("in use ", index + 1, " of ", uses.size(), ", ") : "",
                     flaw->description));
      }
    }
    if (trial.outcome != Outcome::Right)
      return fail("cannot check ", site.record.name, ": ", whyUnchecked);
    return {};
  }

  Result<> redraw(const Distribution &distribution) {
    auto guard = guardOurs();
    return stage.trials->redraw(stage.inputs, [&] { return distribution.draw(generator); });
  }

  /// In turn, so that drift favours neither.
  Result<> time(Trial &trial, Contender &theirs, Contender &ours) {
    constexpr int kRounds = 3, kSamples = 3;
    std::vector<double> theirTimes, ourTimes;
    for (int round = 0; round < kRounds; ++round) {
      llvm::append_range(ourTimes, running(trial, [&] { return ours.time(kSamples); }));
      llvm::append_range(theirTimes, running(trial, [&] { return theirs.time(kSamples); }));
    }
    trial.timing = Timing::of(theirTimes);
    generated = Timing::of(ourTimes);
    return {};
  }

  const TryCommand &command;
  Stage &stage;
  const Site &site;
  Watch &watch;
  Generator generator{command.options.seed};
};

Json verdictOn(const Trial &trial, const Timing &generated, double baselineMicroseconds) {
  bool isTimed = generated.microseconds > 0;
  double reward = isTimed ? rewardOf(trial, generated.microseconds, baselineMicroseconds)
                  : trial.outcome == Outcome::Right ? 2
                                                    : trial.outcome != Outcome::NotBuilt;
  return {{"outcome", outcomeOf(trial)},
          {"detail", trial.detail},
          {"reward", reward},
          {"microseconds", isTimed ? Json(trial.timing.microseconds) : Json()},
          {"generated_microseconds", isTimed ? Json(generated.microseconds) : Json()}};
}

Result<> writeFile(const Path &path, std::string_view contents) {
  StagedFiles files;
  RX_TRY(files.add(path, contents));
  return files.commit();
}

/// One life of the child process. What must outlive it goes in `folder`.
Result<Json> work(const TryCommand &command, std::string text, const Path &folder, Watch &watch,
                  const std::optional<Trial> &casualty) {
  std::unique_ptr<Stage> stage = RX_TRY(Stage::createWithin(command.limits, command.options));
  const Site &site = *RX_TRY(stage->siteNamed(Proposal::siteOf(text)));
  Judge judge(command, *stage, site, watch);
  Trial trial{.config = kProposedConfig};
  bool isJudged = casualty && casualty->config == trial.config;

  Result<Proposal> proposal = Proposal::parse(text);
  if (proposal && command.search) {
    if (!isJudged) {
      TuningDatabase database =
          RX_TRY(TuningDatabase::open(folder / "trials.db", TuningDatabase::Access::Write));
      if (casualty)
        RX_TRY(database.add(*casualty));
      RX_TRY(writeFile(folder / "best", RX_TRY(judge.tune(*proposal, database))));
    }
    text = RX_TRY(mapFile(folder / "best")).view;
    proposal = Proposal::parse(text);
  }

  if (!proposal)
    trial.detail = proposal.error();
  else if (isJudged)
    trial = *casualty;
  else
    RX_TRY(judge.judge(text, trial));
  if (trial.name == kBuilding) {
    trial.outcome = Outcome::NotBuilt;
    trial.detail = "the compiler failed: " + trial.detail;
  }
  Json json = {{"site", site.record.key.site}};
  json.update(verdictOn(trial, judge.generated, command.baselineMicroseconds));
  json["device"] = stage->machine.gpu ? Json(stage->machine.gpu->description()) : Json();
  json["config"] = proposal ? proposal->configs().front() : Config();
  json["text"] = text;
  return json;
}

} // namespace

Result<TryCommand::Verdict> TryCommand::judge() const {
  if (!std::isfinite(baselineMicroseconds))
    return fail("--baseline takes a finite number");
  if (!output.empty()) {
    ModelOptions read = options.modelOptions;
    read.overrides = {file};
    RX_TRY(refuseToOverwrite(output, options.model, read, options.inputs));
  }
  std::string text = RX_TRY(Proposal::readText(file)), named = Proposal::siteOf(text);
  if (named.empty() && site.empty())
    return fail("'", file.string(), "' has no line '// site: S'; add it, or give --site");
  if (!site.empty() && site != named)
    text = Proposal::withSite(text, site);

  TemporaryFolder temporary = RX_TRY(createTemporaryFolder());
  const Path &folder = *temporary;
  RX_TRY(supervise(1, [&](int, Watch &watch, const std::optional<Trial> &casualty) -> Result<> {
    Json json = RX_TRY(work(*this, text, folder, watch, casualty));
    return writeFile(folder / "verdict", json.dump(2, ' ', false, Json::error_handler_t::replace));
  }));

  Bytes printed = RX_TRY(mapFile(folder / "verdict"));
  Json verdict = Json::parse(printed.view);
  if (verdict["outcome"] == "right" && !output.empty())
    RX_TRY(writeFile(output, verdict["text"].get<std::string>()));
  return Verdict{verdict["outcome"], verdict["detail"], std::string(printed.view)};
}

Result<bool> TryCommand::run(std::ostream &out) const {
  Verdict verdict = RX_TRY(judge());
  out << verdict.json << '\n';
  return verdict.outcome == "right";
}

} // namespace rx
