// What the spaces of schedules and of lowerings have in common.
#pragma once

#include "rx/Passes/Spaces.h"

namespace rx {

/// The `kConfigAttr` of `op`, which is empty if it has none. Reports one that is malformed.
FailureOr<Config> configOf(Operation *op);

/// The point of `space` that `op` is configured to. Reports the parameter that rules out all.
FailureOr<size_t> findPoint(Operation *op, ArrayRef<Candidate> space);

/// A space leaves out what is modelled to take this many times as long as it need.
inline constexpr double kHopeless = 2.5;

/// Choices of one family are much alike, and those of two kinds have little in common.
struct Likeness {
  int64_t kind = 0;
  std::array<int64_t, 2> family = {};

  auto operator<=>(const Likeness &) const = default;
};

/// Up to `most` of `rows`, the most promising first. Their `seconds` are rough, so the best of each
/// kind is among them, and a new family counts for more than another member of one.
template <class Row, class LikenessOf>
std::vector<Row> shortlist(std::vector<Row> rows, size_t most, LikenessOf likenessOf) {
  constexpr double kPerTwin = 0.12;
  std::vector<std::pair<double, size_t>> byTime, byMerit;
  for (auto [index, row] : llvm::enumerate(rows))
    byTime.emplace_back(row.seconds, index);
  std::ranges::sort(byTime);
  std::map<Likeness, int> twins;
  DenseSet<int64_t> kinds;
  for (auto [rank, entry] : llvm::enumerate(byTime)) {
    if (entry.first > kHopeless * byTime.front().first)
      break;
    Likeness likeness = likenessOf(rows[entry.second]);
    double handicapped = entry.first * (1 + kPerTwin * twins[likeness]++);
    byMerit.emplace_back(kinds.insert(likeness.kind).second ? 0 : handicapped, rank);
  }
  std::ranges::sort(byMerit);
  byMerit.resize(std::min(byMerit.size(), most));
  std::vector<Row> chosen;
  for (size_t rank : llvm::make_second_range(byMerit))
    chosen.push_back(std::move(rows[byTime[rank].second]));
  return chosen;
}

} // namespace rx
