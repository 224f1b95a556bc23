// What can be learnt from a score function, and taken out of it.
#pragma once

#include "../algebra/Ranges.h"
#include "Envelopes.h"
#include "Lengths.h"

namespace rx::attention {

/// Takes constant factors off the queries, the keys and the dots. Returns their product.
double extractScale(Pattern &pattern);

/// The scalar from which on a mask leaves no weight, if there is one. Such masks are taken out.
Value extractKeyCount(Pattern &pattern);

/// The keys outside which masks leave no weight, as `rx.attention` has them.
struct Visible {
  Band band;
  std::optional<IntegerSum> reach;
};

/// All keys.
Band wholeBand(const Pattern &pattern);

/// Finds the narrowest band. The masks that hide nothing inside it are taken out.
Visible extractBand(Pattern &pattern, Envelopes &envelopes);

/// How many times as much as its dot a score can change; infinity if that is not known.
double slopeOf(const ScoreFunction &score, algebra::Ranges &ranges);

} // namespace rx::attention
