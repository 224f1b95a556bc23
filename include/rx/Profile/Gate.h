// Files of timings, and the rules that they are held to.
#pragma once

#include "rx/Support/Files.h"

#include <map>
#include <optional>

namespace rx::profile {

struct Timing {
  /// Before and after optimisation.
  double baselineNs = 0, optimizedNs = 0;
  /// Whether the optimised kernel is the one in use.
  bool applied = false;

  double nanoseconds() const { return applied ? optimizedNs : baselineNs; }
  double speedup() const { return baselineNs / nanoseconds(); }
};

struct Timings {
  /// A suite and a name.
  using Key = std::pair<std::string, std::string>;

  /// Empty if the file does not say.
  std::string hardware;
  /// In the file's order. No key repeats.
  std::vector<std::pair<Key, Timing>> kernels;
};

Result<Timings> readTimings(const Path &path);

/// Adds one applied kernel to a file, or renews it, and creates the file if there is none. Without
/// `baselineNs` the kernel keeps its baseline, and a new one is its own.
Result<> recordTiming(const Path &path, const std::string &hardware, const Timings::Key &key,
                      std::optional<double> baselineNs, double optimizedNs);

struct Thresholds {
  double leastSpeedup = 1.2;
  /// How far the geomean may fall without a warning, and one kernel may slow without a failure.
  double warnPercent = 2, failPercent = 10;
};

struct Verdict {
  /// Of the applied kernels' speed-ups, weighted by their baselines.
  double geomean = 0;
  size_t appliedCount = 0;
  bool reachesTarget = false;

  /// The rest is set only against a baseline.
  struct Change {
    /// The kernel's time over what it was.
    double ratio;
    bool fails;
  };
  std::map<Timings::Key, Change> changes;
  std::vector<Timings::Key> added, missing;
  /// On the kernels that both files have, and either applies.
  double sharedGeomean = 0, earlierGeomean = 0;
  bool warns = false;

  bool passes() const;
};

/// Fails if nothing can be judged. `earlier` may be null.
Result<Verdict> judge(const Timings &current, const Timings *earlier, const Thresholds &thresholds);

} // namespace rx::profile
