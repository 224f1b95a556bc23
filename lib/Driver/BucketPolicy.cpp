#include "BucketPolicy.h"

#include <algorithm>
#include <cmath>

namespace rx {
namespace {

/// With this much arithmetic a run fills the GPU, and kernels made for more suit it as well.
constexpr double kSaturatingFlops = 5e11;
/// Added to each product of sizes that is compared, since a few rows cost about as much as one.
constexpr double kFewRows = 4;
/// A box whose work varies by no more than this factor is left whole.
constexpr double kWidestSpread = 3;

/// Ends the lower half of a box where dimension `name` is `last`.
struct Cut {
  std::string name;
  int64_t last = 0;
  /// The most urgent cut is made first, and one of 0 never.
  double urgency = 0;
};

double productOf(const SizeRanges &box, int64_t SizeRange::*end) {
  double product = 1;
  for (const auto &[name, range] : box)
    product *= static_cast<double>(std::max<int64_t>(range.*end, 1));
  return product;
}

/// The policy. `saturation` is the product of sizes that fills the GPU.
Cut chooseCut(const SizeRanges &box, double saturation) {
  double least = productOf(box, &SizeRange::min);
  double most = std::min(productOf(box, &SizeRange::max), saturation);
  double spread = (most + kFewRows) / (least + kFewRows), widest = 1;
  Cut cut;
  for (const auto &[name, range] : box) {
    // An axis of one lowers differently.
    if (range.min <= 1 && range.max > 1)
      return {name, 1, INFINITY};
    auto first = static_cast<double>(std::max<int64_t>(range.min, 1));
    double ratio = std::min(static_cast<double>(range.max) / first, most / least);
    if (spread <= kWidestSpread || range.isFixed() || ratio <= widest)
      continue;
    widest = ratio;
    // Powers of two are the usual sizes, and a bucket is at its best at its largest.
    double middle = std::exp2(std::round(std::log2(first * std::sqrt(ratio))));
    cut = {name, std::clamp(static_cast<int64_t>(middle), range.min, range.max - 1), spread};
  }
  return cut;
}

} // namespace

std::vector<SizeRanges> cutIntoBuckets(const SizeRanges &ranges, double largestFlops, int most) {
  double saturation = largestFlops > 0
                          ? productOf(ranges, &SizeRange::max) * kSaturatingFlops / largestFlops
                          : INFINITY;
  auto urgencyOf = [&](const SizeRanges &box) { return chooseCut(box, saturation).urgency; };
  std::vector<SizeRanges> boxes = {ranges};
  while (std::ssize(boxes) < most) {
    auto lower = std::ranges::max_element(boxes, {}, urgencyOf);
    Cut cut = chooseCut(*lower, saturation);
    if (cut.urgency == 0)
      break;
    SizeRanges upper = *lower;
    (*lower)[cut.name].max = cut.last;
    upper[cut.name].min = cut.last + 1;
    boxes.insert(lower + 1, upper);
  }
  return boxes;
}

} // namespace rx
