#pragma once

#include <cstdint>

namespace rx {

/// The most elements of a row that one block keeps in registers between sweeps.
inline constexpr int64_t kLongestBlockRow = 32768;

/// A longer row is kept by a team of blocks, which wait for each other. So all of them must fit
/// `kTeamProcessors` at once; the smallest partition of an MI300X has 38.
inline constexpr int64_t kTeamProcessors = 32, kLargestTeam = 128, kLongestTeamShare = 16384;
inline constexpr int64_t kLongestTeamRow = kLargestTeam * kLongestTeamShare;

} // namespace rx
