// The sizes at which commands run a package that has ranges.
#pragma once

#include "BucketPolicy.h"
#include "rx/Driver/Commands.h"
#include "rx/Runtime/Package.h"

#include <random>

namespace rx {

/// `at`, and the sizes that the shapes of the `given` inputs show. Fails if one is out of range, or
/// names no dimension that has a range.
Result<Sizes> chosenSizes(const Package &package, const NamedTensors &given, Sizes at);

/// A value for each of the package's dimensions: the one in `sizes`, or else its largest.
std::vector<int64_t> largestBut(const Package &package, const Sizes &sizes);

/// `sizes`, with the length of each cache that is not `chosen` cut to leave room for its new rows.
Sizes withRoomInCaches(const Package &package, Sizes sizes, const Sizes &chosen);

/// Whether each of `sizes` is in its range.
bool holds(const SizeRanges &ranges, const Sizes &sizes);

/// The least, the largest and a random size of each bucket, with the `chosen` sizes held.
std::vector<Sizes> sizesToCheck(std::span<const SizeRanges> buckets, const Sizes &chosen,
                                std::mt19937_64 &generator);

} // namespace rx
