#pragma once

#include "rx/Profile/Analysis.h"

namespace rx::profile {

/// Sets a bottleneck's strategy and advice. `run` is the one that holds most of its time, or null.
void advise(Bottleneck &bottleneck, const Run *run, const Analysis &analysis);

/// What the reader should know of the profile's gaps.
std::vector<std::string> notesOn(const Analysis &analysis);

} // namespace rx::profile
