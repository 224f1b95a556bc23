#include "rx/Tune/Trial.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace rx {

Timing Timing::of(std::vector<double> samples) {
  std::ranges::sort(samples);
  auto quantile = [&](double share) {
    double place = share * static_cast<double>(samples.size() - 1);
    return std::lerp(samples[static_cast<size_t>(place)],
                     samples[static_cast<size_t>(std::ceil(place))], place - std::floor(place));
  };
  // A launch can be shorter than a tick of the GPU's clock.
  double median = std::max(quantile(0.5), 1e-3);
  return {median, (quantile(0.75) - quantile(0.25)) / median};
}

double rewardOf(const Trial &trial, double untunedMicroseconds, double baselineMicroseconds) {
  constexpr double kClearGain = 1.05;
  if (!trial.hasTime())
    return trial.outcome == Outcome::NotBuilt ? 0 : 1;
  double time = trial.timing.penalized();
  int milestone = 2;
  if (time * kClearGain <= untunedMicroseconds)
    milestone = time * kClearGain <= baselineMicroseconds ? 4 : 3;
  return milestone + untunedMicroseconds / (untunedMicroseconds + time);
}

int64_t microsecondsSince1970() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

} // namespace rx
