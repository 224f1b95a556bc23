#include "rx/Tune/Trial.h"

#include "rx/Support/Quantile.h"

#include <algorithm>
#include <chrono>

namespace rx {

Timing Timing::of(std::vector<double> samples) {
  std::ranges::sort(samples);
  // A launch can be shorter than a tick of the GPU's clock.
  double median = std::max(quantileOf(samples, 0.5), 1e-3);
  return {median, (quantileOf(samples, 0.75) - quantileOf(samples, 0.25)) / median};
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
