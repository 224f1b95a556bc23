#pragma once

#include "rx/Support/Result.h"
#include "rx/Tune/Trial.h"

#include <optional>
#include <random>
#include <span>

namespace rx {

/// A site's candidates, with how far apart they are. The first is the untuned one.
class SearchSpace {
public:
  explicit SearchSpace(std::vector<Candidate> candidates);

  size_t size() const { return candidates.size(); }
  const Candidate &operator[](size_t index) const { return candidates[index]; }
  /// The empty config is the first.
  std::optional<size_t> find(const Config &config) const;

  /// For each parameter, the place of its value among those that the space has, from 0 to 1.
  using Point = std::vector<double>;
  const Point &pointOf(size_t index) const { return points[index]; }
  /// `config` may be one of another space.
  Point pointOf(const Config &config) const;
  /// Each parameter that differs adds from a half to one.
  static double distance(const Point &a, const Point &b);
  size_t nearest(const Point &point, std::span<const size_t> among) const;

  /// The logarithm of a candidate's modelled time over the untuned one's.
  double modelledSlowdown(size_t index) const;

private:
  std::vector<Candidate> candidates;
  std::map<std::string, std::vector<int64_t>> valuesByParameter;
  std::vector<Point> points;
};

/// All that a strategy may know. Strategies keep no state, so a search resumes from its trials.
struct History {
  struct Observation {
    size_t candidate;
    double reward;
    /// The logarithm of its time over the untuned one's, unless it failed.
    std::optional<double> slowdown;
  };

  /// Of several trials of one candidate, a failure counts, or else the last. `pending` ones are
  /// being built.
  History(const SearchSpace &space, std::span<const Trial> trials, std::span<const size_t> pending,
          double baselineOverUntuned = 0);

  const SearchSpace &space;
  /// The best first.
  std::vector<Observation> seen;
  std::vector<size_t> pending;
  /// Those neither seen nor pending, the best modelled first.
  std::vector<size_t> open;
};

struct Strategy {
  std::string_view name;
  /// One of `open`, which is not empty.
  size_t (*choose)(const History &, std::mt19937_64 &);

  /// The same seed and history give the same candidate.
  size_t propose(const History &history, uint64_t seed) const;
};

/// The default is the first.
std::span<const Strategy> strategies();
Result<const Strategy *> strategyNamed(std::string_view name);

} // namespace rx
