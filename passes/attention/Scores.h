// What can be learnt from a score function, and taken out of it.
#pragma once

#include "../algebra/Ranges.h"
#include "Envelopes.h"

namespace rx::attention {

/// Takes constant factors off the queries, the keys and the dots. Returns their product.
double extractScale(Pattern &pattern);

/// Finds the narrowest band outside which constant masks leave no weight. The masks that hide
/// nothing inside it are taken out.
Band extractBand(Pattern &pattern, Envelopes &envelopes);

/// How many times as much as its dot a score can change; infinity if that is not known.
double slopeOf(const ScoreFunction &score, algebra::Ranges &ranges);

} // namespace rx::attention
