#pragma once

#include <cstdint>

namespace rx {

/// The most elements of a row that one block keeps in registers between sweeps.
inline constexpr int64_t kLongestBlockRow = 32768;

/// A longer row is kept by a team of blocks, which wait for each other. So all of them must fit the
/// GPU at once: three to a processor on 43, or four on the 32 that any part of an AMD target has.
inline constexpr int64_t kLargestTeam = 128, kLongestTeamShare = 16384;
inline constexpr int64_t kLongestTeamRow = kLargestTeam * kLongestTeamShare;

} // namespace rx
