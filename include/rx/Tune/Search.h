#pragma once

#include "rx/Tune/Database.h"
#include "rx/Tune/Strategy.h"
#include "rx/Tune/Supervisor.h"

namespace rx {

/// A candidate that has been built. An error from either function means that the GPU has faulted,
/// or is full.
class Contender {
public:
  struct Flaw {
    std::string description;
    /// Whether it wrote outside its results, and so may have damaged anything.
    bool strayed = false;
  };

  virtual ~Contender() = default;
  /// Compares its results with those of the same task's untuned contender, which may be itself.
  virtual Result<std::optional<Flaw>> check(Contender &untuned) = 0;
  virtual Result<std::vector<double>> time(int samples) = 0;
};

/// One site to tune.
struct Task {
  /// Its key, name, family and sizes.
  Record record;
  std::vector<Candidate> space;
  /// How often a run of the model has it.
  int64_t uses = 1;
  /// Any thread may call it. The empty config is the untuned choice.
  std::function<Result<std::shared_ptr<Contender>>(const Config &)> build;
};

/// What a build's error starts with if the code is at fault for certain.
inline constexpr std::string_view kSpills = "it spills ";

struct Budget {
  double seconds = 0, trials = 0;
};

struct SearchOptions {
  const Strategy *strategy = &strategies().front();
  uint64_t seed = 0;
  /// Names the model, whose stored trials count against the budget.
  std::string model;
  Budget budget;
  /// The least speed-up for which the incumbent is given up.
  double leastGain = 1;
  /// For all tasks together; 0 if there is none.
  double baselineMicroseconds = 0;
  double timeoutSeconds = 0;
  /// Whether untuned contenders cost nothing to build, so that all are timed first.
  bool timesAllFirst = false;

  /// Called before the first build, if there is one.
  std::function<Result<>()> prepare = [] { return Result<>(); };
  /// Fails if nothing at all can be built, which is then no candidate's fault.
  std::function<Result<>()> checkToolchain = [] { return Result<>(); };
  /// Contenders are checked and timed only while its result lives.
  std::function<std::shared_ptr<void>()> reserveGpu = [] { return nullptr; };
  std::function<void(const Trial &)> afterTrial = [](const Trial &) {};
};

struct SearchResult {
  /// For tasks that had trials newer than their record. The caller stores them.
  std::vector<Record> records;
  /// Stored trials included.
  Budget spent;
  /// Tasks that were given up for now, each with the cause.
  std::vector<std::string> skipped;
};

/// Builds on LLVM's thread pool, while the calling thread checks and times.
Result<SearchResult> search(std::span<const Task> tasks, const SearchOptions &options,
                            TuningDatabase &database, Watch &watch);

} // namespace rx
