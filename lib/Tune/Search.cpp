#include "rx/Tune/Search.h"

#include "rx/Support/OutOfMemory.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/Parallel.h"

#include <future>
#include <list>

namespace rx {
namespace {
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Built = Result<std::shared_ptr<Contender>>;
using Build = std::shared_future<Built>;

constexpr size_t kNeighbours = 2, kFinalists = 3;
/// A trial this much slower than the best after its first samples gets no more. One that is within
/// `kPromising` of the untuned time may reach the final.
constexpr double kHopeless = 1.15, kPromising = 1.02;
constexpr int kFirstSamples = 2, kMostSamples = 9, kFinalRounds = 5, kSamplesPerRound = 3;
/// Long kernels get fewer samples, to stay near this.
constexpr double kSamplingMicroseconds = 10e3;
/// About what an empty launch takes between two events, and the least gain that those can show.
constexpr double kEmptyMicroseconds = 3.5, kLeastGainMicroseconds = 0.2;
/// Checking on the emulator takes far longer than a run.
constexpr double kEmulatorPatience = 10;

/// A task and what is known of it.
struct Entry {
  explicit Entry(const Task &task) : task(task), space(task.space) {}

  /// The last trial of `config`.
  const Trial *trialOf(const Config &config) const {
    auto reversed = llvm::reverse(trials);
    auto found = std::ranges::find(reversed, config, &Trial::config);
    return found == reversed.end() ? nullptr : &*found;
  }

  double microsecondsPerRun() const {
    const Trial *untuned = trialOf({});
    return static_cast<double>(task.uses) *
           (untuned ? untuned->timing.microseconds : 1e6 * space[0].modelledSeconds);
  }

  /// The part of that which is not the cost of launching.
  double microsecondsAtStake() const {
    double all = microsecondsPerRun();
    return std::max(all - static_cast<double>(task.uses) * kEmptyMicroseconds, all / 20);
  }

  const Task &task;
  SearchSpace space;
  std::vector<Trial> trials;
  std::vector<size_t> pending;
  std::optional<std::vector<Config>> neighbours;
  /// Those still of use: the untuned one, the pending ones and possible finalists.
  std::map<Config, Build> builds;
  bool isExhausted = false, isSkipped = false;
};

class Search {
public:
  Search(std::span<const Task> tasks, const SearchOptions &options, TuningDatabase &database,
         Watch &watch)
      : entries(tasks.begin(), tasks.end()), options(options), database(database), watch(watch) {}

  Result<SearchResult> run() {
    for (Entry &entry : entries)
      RX_TRY(refresh(entry));
    if (options.timesAllFirst && hasBudget())
      for (Entry &entry : entries)
        RX_TRY(timeUntuned(entry));
    RX_TRY(explore());
    RX_TRY(holdFinals());
    result.spent = spent();
    return result;
  }

private:
  /// Another tuner may have added trials. What hung under a shorter limit gets another chance.
  Result<> refresh(Entry &entry) {
    entry.trials = RX_TRY(database.trialsOf(entry.task.record.key));
    std::erase_if(entry.trials, [&](const Trial &trial) {
      return trial.outcome == Outcome::Hung &&
             trial.timing.microseconds < 1e6 * options.timeoutSeconds;
    });
    entry.isExhausted = historyOf(entry).open.empty();
    return {};
  }

  History historyOf(const Entry &entry) const {
    double untuned = 0;
    if (options.baselineMicroseconds > 0)
      for (const Entry &each : entries)
        untuned += each.microsecondsPerRun();
    return {entry.space, entry.trials, entry.pending,
            untuned > 0 ? options.baselineMicroseconds / untuned : 0};
  }

  Budget spent() const {
    Budget sum;
    for (const Entry &entry : entries) {
      sum.trials += static_cast<double>(entry.pending.size());
      for (const Trial &trial : entry.trials) {
        if (trial.model != options.model)
          continue;
        sum.seconds += trial.seconds;
        sum.trials += !trial.config.empty();
      }
    }
    return sum;
  }

  bool hasBudget() const {
    auto [seconds, trials] = spent();
    return seconds < options.budget.seconds && trials < options.budget.trials;
  }

  /// The gain from one more trial falls quickly with the number made.
  Entry *mostPromising() {
    std::pair<double, Entry *> best(0, nullptr);
    for (Entry &entry : entries) {
      auto tried = static_cast<double>(entry.trials.size() + entry.pending.size());
      double promise = entry.microsecondsAtStake() / std::pow(tried + 2, 1.5);
      if (!entry.isExhausted && !entry.isSkipped && (!best.second || promise > best.first))
        best = {promise, &entry};
    }
    return best.second;
  }

  /// Keeps the time that `wait` takes out of the budget.
  template <class Wait>
  auto uncharged(const Wait &wait) {
    Clock::time_point start = Clock::now();
    auto outcome = wait();
    lastStored += Clock::now() - start;
    return outcome;
  }

  Trial blankTrial(const Entry &entry, const Config &config) const {
    return {.key = entry.task.record.key,
            .name = entry.task.record.name,
            .model = options.model,
            .strategy = std::string(options.strategy->name),
            .config = config,
            .modelledMicroseconds = 1e6 * entry.space[*entry.space.find(config)].modelledSeconds};
  }

  Result<Build> startBuild(Entry &entry, const Config &config) {
    if (!std::exchange(isPrepared, true))
      RX_TRY(uncharged(options.prepare));
    if (auto found = entry.builds.find(config); found != entry.builds.end())
      return found->second;
    auto job = std::make_shared<std::packaged_task<Built()>>(
        [this, &task = entry.task, trial = blankTrial(entry, config)] {
          auto guard = watch.guard(trial, Watch::Step::Build, options.timeoutSeconds);
          Built built = fail("the compiler crashed");
          llvm::CrashRecoveryContext().RunSafely([&] { built = task.build(trial.config); });
          return built;
        });
    Build build = entry.builds[config] = job->get_future();
    builders.spawn([job] { (*job)(); });
    return build;
  }

  Result<Contender *> untunedOf(Entry &entry) {
    const Built &built = RX_TRY(startBuild(entry, {})).get();
    if (!built)
      return fail("cannot build the untuned ", entry.task.record.name, ": ", built.error());
    return built->get();
  }

  /// The error that remains is a lack of memory, which may be another program's doing.
  template <class T>
  Result<T> unlessFaulted(Result<T> outcome) {
    if (!outcome && !outcome.error().starts_with(kCannotAllocate))
      watch.abandon(Outcome::Crashed, outcome.error());
    return outcome;
  }

  void skip(Entry &entry, const std::string &cause) {
    entry.isSkipped = true;
    result.skipped.push_back(toText(entry.task.record.name, ": ", cause));
  }

  /// Sets the outcome. The caller has reserved the GPU.
  Result<> check(Trial &trial, Contender &contender, Contender &untuned) {
    double patience = trial.key.isModelled() ? kEmulatorPatience : 1;
    auto guard = watch.guard(trial, Watch::Step::Run, patience * options.timeoutSeconds);
    std::optional<Contender::Flaw> flaw = RX_TRY(unlessFaulted(contender.check(untuned)));
    if (flaw && flaw->strayed)
      watch.abandon(Outcome::Wrong, flaw->description);
    trial.outcome = flaw ? Outcome::Wrong : Outcome::Right;
    trial.detail = flaw ? flaw->description : "";
    return {};
  }

  Result<> sample(const Trial &trial, Contender &contender, int count,
                  std::vector<double> &samples) {
    auto guard = watch.guard(trial, Watch::Step::Run, options.timeoutSeconds);
    llvm::append_range(samples, RX_TRY(unlessFaulted(contender.time(count))));
    return {};
  }

  static int affordableSamples(double microseconds, int least, int most) {
    return static_cast<int>(std::clamp<double>(kSamplingMicroseconds / microseconds, least, most));
  }

  Result<> measure(const Entry &entry, Trial &trial, Contender &contender, Contender &untuned) {
    auto reservation = uncharged(options.reserveGpu);
    trial.outcome = Outcome::Unchecked;
    if (!trial.key.isModelled())
      RX_TRY(check(trial, contender, untuned));
    if (!trial.hasTime())
      return {};
    std::vector<double> samples;
    RX_TRY(sample(trial, contender, kFirstSamples, samples));
    double least = std::ranges::min(samples);
    if (llvm::none_of(entry.trials, [&](const Trial &other) {
          return other.hasTime() && other.timing.microseconds * kHopeless < least;
        }))
      RX_TRY(sample(trial, contender, affordableSamples(least, 1, kMostSamples - kFirstSamples),
                    samples));
    trial.timing = Timing::of(samples);
    return {};
  }

  Result<> store(Entry &entry, Trial trial) {
    Clock::time_point now = Clock::now();
    trial.seconds = std::chrono::duration<double>(now - std::exchange(lastStored, now)).count();
    trial.finished = microsecondsSince1970();
    entry.trials.push_back(trial);
    size_t index = *entry.space.find(trial.config);
    for (const History::Observation &observation : historyOf(entry).seen)
      if (observation.candidate == index)
        trial.reward = observation.reward;
    options.afterTrial(trial);
    return database.add(trial);
  }

  Result<> timeUntuned(Entry &entry) {
    if (entry.isSkipped || entry.trialOf({}))
      return {};
    Contender *untuned = RX_TRY(untunedOf(entry));
    Trial trial = blankTrial(entry, {});
    Result<> measured = measure(entry, trial, *untuned, *untuned);
    if (measured && trial.hasTime())
      return store(entry, trial);
    skip(entry, measured ? trial.detail : measured.error());
    return {};
  }

  /// The winners of near shapes go first. Empty if no candidate is left.
  Result<std::optional<size_t>> propose(Entry &entry) {
    RX_TRY(refresh(entry));
    if (entry.isExhausted)
      return std::nullopt;
    const Record &about = entry.task.record;
    if (!entry.neighbours)
      entry.neighbours =
          RX_TRY(database.nearestConfigs(about.key.target, about.family, about.sizes, kNeighbours));
    History history = historyOf(entry);
    if (size_t tried = entry.space.size() - 1 - history.open.size();
        tried < entry.neighbours->size())
      return entry.space.nearest(entry.space.pointOf((*entry.neighbours)[tried]), history.open);
    return options.strategy->propose(history, options.seed);
  }

  Result<> judge(Entry &entry, size_t index) {
    RX_TRY(timeUntuned(entry));
    std::erase(entry.pending, index);
    Trial trial = blankTrial(entry, entry.space[index].config);
    RX_TRY(refresh(entry));
    if (entry.isSkipped || entry.trialOf(trial.config))
      return {};
    if (const Built &built = entry.builds.at(trial.config).get(); !built) {
      trial.detail = built.error();
      if (!trial.detail.starts_with(kSpills))
        RX_TRY(options.checkToolchain());
    } else if (Result<> measured = measure(entry, trial, **built, *RX_TRY(untunedOf(entry)));
               !measured) {
      skip(entry, measured.error());
      return {};
    }
    RX_TRY(store(entry, trial));
    std::vector<Config> finalists = finalistsOf(entry);
    std::erase_if(entry.builds, [&](const auto &build) {
      size_t kept = *entry.space.find(build.first);
      return kept != 0 && !llvm::is_contained(entry.pending, kept) &&
             !llvm::is_contained(finalists, build.first);
    });
    return {};
  }

  Result<> explore() {
    struct Job {
      Entry *entry;
      size_t candidate;
      Build build;
    };
    // One more than there are threads, so that none idles while a trial is timed.
    size_t most = llvm::parallel::getThreadCount() + 1;
    std::list<Job> jobs;
    while (true) {
      Entry *entry = jobs.size() < most && hasBudget() ? mostPromising() : nullptr;
      if (entry) {
        if (std::optional<size_t> index = RX_TRY(propose(*entry))) {
          RX_TRY(startBuild(*entry, {}));
          jobs.push_back({entry, *index, RX_TRY(startBuild(*entry, entry->space[*index].config))});
          entry->pending.push_back(*index);
        }
        continue;
      }
      if (jobs.empty())
        return {};
      auto isReady = [](const Build &build) {
        return build.wait_for(0s) == std::future_status::ready;
      };
      auto ready = std::ranges::find_if(jobs, [&](const Job &job) {
        return isReady(job.build) && isReady(job.entry->builds.at({}));
      });
      if (ready == jobs.end()) {
        std::this_thread::sleep_for(2ms);
        continue;
      }
      RX_TRY(judge(*ready->entry, ready->candidate));
      jobs.erase(ready);
    }
  }

  std::vector<Config> finalistsOf(const Entry &entry) const {
    std::vector<Config> finalists;
    for (const auto &[candidate, reward, slowdown] : historyOf(entry).seen)
      if (candidate != 0 && slowdown && *slowdown < std::log(kPromising) &&
          finalists.size() < kFinalists)
        finalists.push_back(entry.space[candidate].config);
    return finalists;
  }

  /// Checks the contestants again and times them in turn, so that drift favours none. The first is
  /// the untuned one.
  Result<Record> holdFinal(Entry &entry, const Config &incumbent, std::vector<Config> configs) {
    struct Contestant {
      Trial trial;
      Contender *contender;
      std::vector<double> samples;
    };
    Contender *untuned = RX_TRY(untunedOf(entry));
    std::vector<Contestant> field;
    for (const Config &config : configs)
      field.push_back({blankTrial(entry, config), RX_TRY(entry.builds.at(config).get()).get()});

    auto reservation = options.reserveGpu();
    int count = affordableSamples(entry.trialOf({})->timing.microseconds * kFinalRounds, 1,
                                  kSamplesPerRound);
    for (int round = 0; round < kFinalRounds; ++round)
      for (auto &[trial, contender, samples] : field)
        RX_TRY(sample(trial, *contender, count, samples));
    for (Contestant &contestant : field)
      contestant.trial.timing = Timing::of(contestant.samples);
    Record record = entry.task.record;
    record.untunedMicroseconds = field.front().trial.timing.microseconds;

    std::ranges::stable_sort(field, {}, [&](const Contestant &contestant) {
      const Config &config = contestant.trial.config;
      // A newcomer must clearly beat the incumbent, and that the untuned choice.
      int steps = config.empty() ? 0 : incumbent.empty() || config == incumbent ? 1 : 2;
      return contestant.trial.timing.penalized() * std::pow(options.leastGain, steps) +
             kLeastGainMicroseconds * steps;
    });
    for (auto &[trial, contender, samples] : field) {
      if (!trial.config.empty())
        RX_TRY(check(trial, *contender, *untuned));
      if (trial.outcome == Outcome::Wrong) {
        RX_TRY(store(entry, trial));
        continue;
      }
      record.config = trial.config;
      record.microseconds = trial.timing.microseconds;
      break;
    }
    return record;
  }

  Result<> holdFinals() {
    struct Final {
      Entry *entry;
      Config incumbent;
      std::vector<Config> configs;
    };
    std::vector<Final> finals;
    for (Entry &entry : entries) {
      RX_TRY(refresh(entry));
      std::optional<Record> stored = RX_TRY(database.recordOf(entry.task.record.key));
      if (entry.isSkipped || !entry.trialOf({}) ||
          (stored && stored->trials >= std::ssize(entry.trials) &&
           stored->finished >= entry.trials.back().finished))
        continue;
      Final &match = finals.emplace_back(&entry, Config(), finalistsOf(entry));
      if (const Trial *last = stored ? entry.trialOf(stored->config) : nullptr;
          last && last->hasTime() && entry.space.find(stored->config))
        match.incumbent = stored->config;
      if (!match.incumbent.empty() && !llvm::is_contained(match.configs, match.incumbent))
        match.configs.push_back(match.incumbent);
      if (match.configs.empty())
        continue;
      match.configs.insert(match.configs.begin(), Config());
      for (const Config &config : match.configs)
        RX_TRY(startBuild(entry, config));
    }
    for (auto &[entry, incumbent, configs] : finals) {
      Record record = entry->task.record;
      record.microseconds = record.untunedMicroseconds = entry->trialOf({})->timing.microseconds;
      if (!configs.empty())
        record = RX_TRY(holdFinal(*entry, incumbent, configs));
      entry->builds.clear();
      record.trials = std::ssize(entry->trials);
      // Merged trials may come from a machine whose clock is ahead.
      record.finished = std::max(microsecondsSince1970(), entry->trials.back().finished);
      result.records.push_back(record);
    }
    return {};
  }

  std::vector<Entry> entries;
  const SearchOptions &options;
  TuningDatabase &database;
  Watch &watch;
  SearchResult result;
  Clock::time_point lastStored = Clock::now();
  bool isPrepared = false;
  /// Last, so that its jobs have ended before what they use does.
  llvm::parallel::TaskGroup builders;
};

} // namespace

Result<SearchResult> search(std::span<const Task> tasks, const SearchOptions &options,
                            TuningDatabase &database, Watch &watch) {
  llvm::CrashRecoveryContext::Enable();
  return Search(tasks, options, database, watch).run();
}

} // namespace rx
