#pragma once

#include <cmath>
#include <span>

namespace rx {

/// The value that `share` of `sorted`, which is not empty, lies below. It interpolates.
inline double quantileOf(std::span<const double> sorted, double share) {
  double place = share * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted[static_cast<size_t>(place)],
                   sorted[static_cast<size_t>(std::ceil(place))], place - std::floor(place));
}

} // namespace rx
