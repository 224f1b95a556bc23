#include "Space.h"

#include <ranges>
#include <set>

namespace rx {

size_t Choices::follow(size_t count) {
  if (depth == path->size())
    path->push_back({0, count});
  return (*path)[depth++].taken;
}

int64_t Choices::pick(StringRef name, int64_t preferred, ArrayRef<int64_t> others) {
  llvm::SmallSetVector<int64_t, 8> values;
  values.insert(preferred);
  values.insert_range(others);
  int64_t value = preferred;
  if (path)
    value = values[follow(values.size())];
  else if (auto own = wanted->find(name.str()); own != wanted->end() && values.count(own->second))
    value = own->second;
  departures += value != preferred;
  return made[name.str()] = value;
}

int64_t Choices::refine(StringRef name, int64_t preferred, ArrayRef<int64_t> others) {
  constexpr size_t kLeadingRows = 8;
  bool isOpen = !path || (row < kLeadingRows && departures == 0);
  return pick(name, preferred, isOpen ? others : ArrayRef<int64_t>());
}

size_t Choices::pickIndex(size_t count, function_ref<Parameters(size_t)> describe) {
  auto agreement = [&](size_t index) {
    uint64_t bits = 0;
    for (auto [name, value] : describe(index)) {
      auto own = wanted->find(name.str());
      bits = 2 * bits + (own != wanted->end() && own->second == value);
    }
    return bits;
  };
  row = path ? follow(count) : std::ranges::max(std::views::iota(size_t{0}, count), {}, agreement);
  for (auto [name, value] : describe(row))
    made[name.str()] = value;
  return row;
}

double Space::Point::seconds(int64_t residents) const {
  // The heuristics came from timings, so they know a little that the models do not.
  constexpr double kPerDeparture = 0.04;
  return schedule.model(residents) * (1 + kPerDeparture * departures);
}

void Space::explore(size_t most, function_ref<std::optional<Schedule>(Choices &)> run) {
  SmallVector<Choices::Fork> path;
  do {
    Choices choices;
    choices.path = wanted ? nullptr : &path;
    choices.wanted = wanted ? &*wanted : nullptr;
    if (std::optional<Schedule> schedule = run(choices))
      points.push_back({std::move(choices.made), std::move(*schedule), choices.departures});
    while (!path.empty() && ++path.back().taken == path.back().count)
      path.pop_back();
  } while (!path.empty());
  if (points.size() > 1)
    keepBest(most);
}

void Space::keepBest(size_t most) {
  std::vector<std::pair<double, size_t>> ranks;
  for (auto [index, point] : llvm::enumerate(points))
    ranks.emplace_back(index == 0 ? 0 : point.seconds(), index);
  std::ranges::sort(ranks);
  double limit = kHopeless * points.front().seconds();

  std::set<std::tuple<Parameters, int64_t, int64_t, const void *>> seen;
  std::vector<Point> best;
  for (auto [seconds, index] : ranks) {
    const Schedule &schedule = points[index].schedule;
    if (best.size() < most && seconds <= limit &&
        seen.emplace(schedule.parameters, schedule.threads, schedule.blocks,
                     schedule.places.getAsOpaquePointer())
            .second)
      best.push_back(std::move(points[index]));
  }
  points = std::move(best);
}

} // namespace rx
