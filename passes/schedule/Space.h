// One function of each skeleton both schedules a kernel and declares its tuning space. It asks
// `Choices` wherever it could go several ways, and a `Space` runs it once for each way wanted.
#pragma once

#include "../Configs.h"

namespace rx {

using Parameters = SmallVector<std::pair<StringRef, int64_t>>;

/// How blocks divide an axis of the domain whose length the skeleton can take at run time.
struct AxisWalk {
  /// The grid grows by equal steps with each `span` points. The length is a multiple of `granule`.
  int64_t axis = 0, span = 1, granule = 1;
  /// Whether points can be left out only at its end, since they keep their neighbours.
  bool onlyShortens = false;
};

struct Schedule {
  /// The names are those of the skeleton's configuration, in codegen/device/skeletons.
  Parameters parameters;
  int64_t threads = 0, blocks = 0;
  /// Its time, given how many blocks fit a processor, or 0 to estimate that.
  std::function<double(int64_t residents)> model;
  /// Replaces the kernel's, unless it is null.
  ArrayAttr places;
  bool usesGroupMatrix = false;
  SmallVector<AxisWalk, 3> walks;
};

/// The picks of one run.
class Choices {
public:
  int64_t pick(StringRef name, int64_t preferred, ArrayRef<int64_t> others);
  bool pickFlag(StringRef name, bool preferred, bool isOpen) {
    return pick(name, preferred, {isOpen != preferred}) != 0;
  }
  /// For a detail. A space varies one of these at a time, and only in its leading rows.
  int64_t refine(StringRef name, int64_t preferred, ArrayRef<int64_t> others);

  /// Picks several parameters at once, which `describe` gives from the most important.
  template <class Row, class Describe>
  Row pickRow(const std::vector<Row> &rows, Describe describe) {
    return rows[pickIndex(rows.size(), [&](size_t index) { return describe(rows[index]); })];
  }

  /// Whether every `pick` so far gave what was preferred.
  bool areAllPreferred() const { return departures == 0; }

private:
  friend class Space;
  /// Which of how many ways a run takes at one pick.
  struct Fork {
    size_t taken, count;
  };

  size_t pickIndex(size_t count, function_ref<Parameters(size_t)> describe);
  size_t follow(size_t count);

  /// Picks follow the path if there is one, and otherwise come as near as they can to `wanted`.
  SmallVector<Fork> *path = nullptr;
  const Config *wanted = nullptr;
  Config made;
  size_t depth = 0, row = 0;
  int departures = 0;
};

class Space {
public:
  struct Point {
    Config config;
    Schedule schedule;
    /// How many picks went against the heuristics.
    int departures = 0;

    double seconds(int64_t residents = 0) const;
  };

  /// All points worth trying, from the preferred one.
  static Space whole() { return Space(std::nullopt); }
  /// The one point that agrees best with `config`.
  static Space near(Config config) { return Space(std::move(config)); }

  /// Rows to pick from: `preferred`, then those of `list()` that this space can need.
  template <class Row, class List, class LikenessOf>
  std::vector<Row> rowsOf(const Row &preferred, List list, size_t most,
                          LikenessOf likenessOf) const {
    std::vector<Row> rows = {preferred};
    if (!wanted)
      llvm::append_range(rows, shortlist(list(), most, likenessOf));
    else if (!wanted->empty())
      llvm::append_range(rows, list());
    return rows;
  }

  /// Collects up to `most` points. `run` gives nothing for picks that do not fit.
  void explore(size_t most, function_ref<std::optional<Schedule>(Choices &)> run);

  std::vector<Point> points;

private:
  explicit Space(std::optional<Config> wanted) : wanted(std::move(wanted)) {}
  void keepBest(size_t most);

  std::optional<Config> wanted;
};

} // namespace rx
