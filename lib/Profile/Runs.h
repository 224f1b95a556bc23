#pragma once

#include "rx/Profile/Analysis.h"

namespace rx::profile {

/// The idioms of the catalogue, and then other neighbours that one kernel could replace. No call is
/// in two. `gpu` may be null.
std::vector<Run> findRuns(const Profile &profile, const Gpu *gpu);

} // namespace rx::profile
