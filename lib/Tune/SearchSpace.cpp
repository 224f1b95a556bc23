#include "rx/Tune/Strategy.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace rx {

/// Stands for a parameter that a config lacks.
constexpr int64_t kAbsent = std::numeric_limits<int64_t>::min();

static int64_t valueOf(const Config &config, const std::string &parameter) {
  auto found = config.find(parameter);
  return found == config.end() ? kAbsent : found->second;
}

SearchSpace::SearchSpace(std::vector<Candidate> all) : candidates(std::move(all)) {
  for (const Candidate &candidate : candidates)
    for (const auto &setting : candidate.config)
      valuesByParameter[setting.first];
  for (auto &[parameter, values] : valuesByParameter) {
    for (const Candidate &candidate : candidates)
      values.push_back(valueOf(candidate.config, parameter));
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }
  std::erase_if(valuesByParameter, [](const auto &entry) { return entry.second.size() == 1; });
  for (const Candidate &candidate : candidates)
    points.push_back(pointOf(candidate.config));
}

std::optional<size_t> SearchSpace::find(const Config &config) const {
  auto found = std::ranges::find(candidates, config, &Candidate::config);
  if (found != candidates.end())
    return found - candidates.begin();
  return config.empty() ? std::optional<size_t>(0) : std::nullopt;
}

SearchSpace::Point SearchSpace::pointOf(const Config &config) const {
  Point point;
  for (const auto &[parameter, values] : valuesByParameter) {
    auto place = std::ranges::lower_bound(values, valueOf(config, parameter)) - values.begin();
    point.push_back(
        std::min(static_cast<double>(place) / static_cast<double>(values.size() - 1), 1.0));
  }
  return point;
}

double SearchSpace::distance(const Point &a, const Point &b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i)
    if (a[i] != b[i])
      sum += (1 + std::abs(a[i] - b[i])) / 2;
  return sum;
}

size_t SearchSpace::nearest(const Point &point, std::span<const size_t> among) const {
  return *std::ranges::min_element(among, {},
                                   [&](size_t index) { return distance(point, points[index]); });
}

double SearchSpace::modelledSlowdown(size_t index) const {
  return std::log(candidates[index].modelledSeconds / candidates[0].modelledSeconds);
}

History::History(const SearchSpace &space, std::span<const Trial> trials,
                 std::span<const size_t> pending, double baselineOverUntuned)
    : space(space), pending(pending.begin(), pending.end()) {
  std::vector<const Trial *> latest(space.size());
  for (const Trial &trial : trials)
    if (std::optional<size_t> index = space.find(trial.config);
        index && (!latest[*index] || latest[*index]->hasTime()))
      latest[*index] = &trial;
  // The untuned candidate is never proposed, and times mean nothing without its own.
  bool isAnchored = latest[0] && latest[0]->hasTime();
  double untuned = isAnchored ? latest[0]->timing.penalized() : 0;
  for (size_t index = 0; index < space.size(); ++index) {
    if (const Trial *trial = latest[index]; trial && isAnchored)
      seen.push_back({index, rewardOf(*trial, untuned, untuned * baselineOverUntuned),
                      trial->hasTime()
                          ? std::optional(std::log(trial->timing.penalized() / untuned))
                          : std::nullopt});
    if (index > 0 && !latest[index] && !std::ranges::count(pending, index))
      open.push_back(index);
  }
  std::ranges::stable_sort(seen, std::greater(), &Observation::reward);
  std::ranges::stable_sort(open, {}, [&](size_t index) { return space[index].modelledSeconds; });
}

} // namespace rx
