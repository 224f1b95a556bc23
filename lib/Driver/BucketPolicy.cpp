#include "BucketPolicy.h"

#include <algorithm>
#include <cmath>

namespace rx {
namespace {

/// With this much arithmetic a run fills the GPU, and kernels made for more suit it nearly as well.
constexpr double kSaturatingFlops = 5e11;
/// Up to this many rows cost about as much as one, unless they have more than this arithmetic.
constexpr double kFewRows = 32, kFewFlops = 5e9;
/// A box whose ends differ by no more than this factor is left whole.
constexpr double kWidestSpread = 2;

double rowsOf(const SizeRanges &box, int64_t SizeRange::*end) {
  double product = 1;
  for (const auto &[name, range] : box)
    product *= static_cast<double>(std::max<int64_t>(range.*end, 1));
  return product;
}

/// How badly kernels for the largest sizes of `box` suit its least: 1 if they are the same.
double spreadOf(const SizeRanges &box, double flopsPerRow) {
  auto scaleOf = [&](double rows) {
    // Past saturation, it is mostly the arena that grows.
    double fullGpus = std::max(rows * flopsPerRow / kSaturatingFlops, 1.0);
    return rows / std::sqrt(fullGpus) + std::min(kFewRows, kFewFlops / flopsPerRow);
  };
  return scaleOf(rowsOf(box, &SizeRange::max)) / scaleOf(rowsOf(box, &SizeRange::min));
}

struct Cut {
  SizeRanges lower, upper;
  /// The most urgent cut is made first, and one of 0 never.
  double urgency = 0;

  static Cut after(int64_t last, const std::string &name, const SizeRanges &box, double urgency) {
    Cut cut{box, box, urgency};
    cut.lower[name].max = last;
    cut.upper[name].min = last + 1;
    return cut;
  }
};

/// The policy.
Cut chooseCut(const SizeRanges &box, double flopsPerRow) {
  double openDimensions = 0;
  for (const auto &[name, range] : box) {
    // An axis of one lowers differently.
    if (range.min <= 1 && range.max > 1)
      return Cut::after(1, name, box, INFINITY);
    openDimensions += !range.isFixed();
  }
  double spread = spreadOf(box, flopsPerRow), narrowest = INFINITY;
  Cut best;
  if (spread <= kWidestSpread)
    return best;
  // Powers of two are the usual sizes, and a bucket is at its best at its largest.
  for (const auto &[name, range] : box)
    for (int64_t last = 1; last < range.max && last <= INT64_MAX / 2; last *= 2) {
      if (last < range.min)
        continue;
      Cut cut = Cut::after(last, name, box, std::pow(spread, 1 / openDimensions));
      double wider = std::max(spreadOf(cut.lower, flopsPerRow), spreadOf(cut.upper, flopsPerRow));
      if (wider < narrowest) {
        narrowest = wider;
        best = cut;
      }
    }
  return best;
}

} // namespace

std::vector<SizeRanges> cutIntoBuckets(const SizeRanges &ranges, double largestFlops, int most) {
  double flopsPerRow = std::max(largestFlops / rowsOf(ranges, &SizeRange::max), 1.0);
  auto urgencyOf = [&](const SizeRanges &box) { return chooseCut(box, flopsPerRow).urgency; };
  std::vector<SizeRanges> boxes = {ranges};
  while (std::ssize(boxes) < most) {
    auto box = std::ranges::max_element(boxes, {}, urgencyOf);
    Cut cut = chooseCut(*box, flopsPerRow);
    if (cut.urgency == 0)
      break;
    *box = cut.upper;
    boxes.insert(box, cut.lower);
  }
  return boxes;
}

} // namespace rx
