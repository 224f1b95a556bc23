// A steady-state genetic search, in which a child becomes the nearest candidate not yet tried.
#include "Strategies.h"

namespace rx {

constexpr size_t kFounders = 6, kPopulation = 8;

size_t chooseByBreeding(const History &history, std::mt19937_64 &generator) {
  // The lesser of two draws, which favours the front of a list.
  auto drawEarly = [&](size_t count) {
    size_t first = generator() % count;
    return std::min<size_t>(first, generator() % count);
  };
  auto drawOpen = [&] { return history.open[drawEarly(history.open.size())]; };
  if (history.seen.size() < kFounders)
    return drawOpen();

  const SearchSpace &space = history.space;
  auto drawParent = [&] {
    size_t rank = drawEarly(std::min(history.seen.size(), kPopulation));
    return space.pointOf(history.seen[rank].candidate);
  };
  SearchSpace::Point child = drawParent(), mate = drawParent(), mutant = space.pointOf(drawOpen());
  for (size_t parameter = 0; parameter < child.size(); ++parameter)
    if (generator() % child.size() == 0)
      child[parameter] = mutant[parameter];
    else if (generator() % 2 == 0)
      child[parameter] = mate[parameter];
  return space.nearest(child, history.open);
}

} // namespace rx
