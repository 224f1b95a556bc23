#pragma once

#include "rx/Support/SizeRange.h"

#include <map>
#include <vector>

namespace rx {

using SizeRanges = std::map<std::string, SizeRange>;

/// Cuts `ranges` into at most `most` boxes that do not overlap, the one of the least sizes first.
/// The model's work grows with the product of the sizes, up to `largestFlops`; 0 if that is
/// unknown.
std::vector<SizeRanges> cutIntoBuckets(const SizeRanges &ranges, double largestFlops, int most);

} // namespace rx
