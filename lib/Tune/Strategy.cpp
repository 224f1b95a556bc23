#include "Strategies.h"

#include <array>

namespace rx {

static size_t chooseInOrder(const History &history, std::mt19937_64 &) {
  return history.open.front();
}

static size_t chooseAtRandom(const History &history, std::mt19937_64 &generator) {
  return history.open[generator() % history.open.size()];
}

size_t Strategy::propose(const History &history, uint64_t seed) const {
  std::seed_seq sequence{seed, seed >> 32, static_cast<uint64_t>(history.open.size())};
  std::mt19937_64 generator(sequence);
  return choose(history, generator);
}

std::span<const Strategy> strategies() {
  static constexpr std::array kStrategies = {
      Strategy{"ucb", chooseByUcb}, Strategy{"bayes", chooseByBayes},
      Strategy{"genetic", chooseByBreeding}, Strategy{"exhaustive", chooseInOrder},
      Strategy{"random", chooseAtRandom}};
  return kStrategies;
}

Result<const Strategy *> strategyNamed(std::string_view name) {
  for (const Strategy &strategy : strategies())
    if (strategy.name == name)
      return &strategy;
  return fail("unknown strategy '", name, "'; choose from ", listOf(strategies(), &Strategy::name));
}

} // namespace rx
