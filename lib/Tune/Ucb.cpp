// Each value of each parameter is an arm of a bandit, and a candidate pulls one arm a parameter.
#include "Strategies.h"

#include <cmath>

namespace rx {

/// Weights beside a mean reward, which runs from 0 to 1.
constexpr double kExploration = 0.3, kTrustInModel = 0.5, kNoise = 0.02;

size_t chooseByUcb(const History &history, std::mt19937_64 &generator) {
  // An arm starts with one pull of middling reward, and a pending candidate adds another.
  struct Arm {
    double pulls = 1, total = 0.5;
  };
  const SearchSpace &space = history.space;
  std::vector<std::map<double, Arm>> arms(space.pointOf(size_t{0}).size());
  auto pull = [&](size_t candidate, double reward) {
    for (size_t parameter = 0; parameter < arms.size(); ++parameter) {
      Arm &arm = arms[parameter][space.pointOf(candidate)[parameter]];
      arm.pulls += 1;
      arm.total += reward;
    }
  };
  // Ranks keep the scale of rewards the same for every kernel.
  auto count = static_cast<double>(history.seen.size());
  for (double rank = 0.5; const History::Observation &observation : history.seen)
    pull(observation.candidate, observation.slowdown ? 1 - rank++ / count : 0);
  for (size_t candidate : history.pending)
    pull(candidate, 0.5);

  double logOfPulls = std::log(count + static_cast<double>(history.pending.size()) + 2);
  std::uniform_real_distribution<double> noise(0, kNoise);
  std::pair<double, size_t> best(-INFINITY, 0);
  for (size_t candidate : history.open) {
    double bound = 0;
    for (size_t parameter = 0; parameter < arms.size(); ++parameter) {
      const Arm &arm = arms[parameter][space.pointOf(candidate)[parameter]];
      bound += arm.total / arm.pulls + kExploration * std::sqrt(logOfPulls / arm.pulls);
    }
    bound = bound / static_cast<double>(arms.size()) + noise(generator) -
            kTrustInModel * space.modelledSlowdown(candidate);
    best = std::max(best, {bound, candidate});
  }
  return best.second;
}

} // namespace rx
