// What can be learnt from a score function, and taken out of it.
#pragma once

#include "../algebra/Ranges.h"
#include "Pattern.h"
#include "rx/IR/Attention.h"

namespace rx::attention {

/// Takes constant factors off the queries, the keys and the dots. Returns their product.
double extractScale(Pattern &pattern);

/// Finds the narrowest band outside which constant masks leave no weight. The masks that hide
/// nothing inside it are taken out.
class BandFinder {
public:
  Band extract(Pattern &pattern);

  /// Of a mask over rows and keys.
  struct Envelope {
    Band band;
    /// Whether the mask does nothing inside the band.
    bool isExact;
  };

private:
  /// `hiding` is the element of `mask` that hides a score; `neutral` leaves it as it is.
  std::optional<Envelope> envelopeOf(const Pattern &pattern, const Read &mask, double hiding,
                                     double neutral);
  std::optional<Envelope> envelopeOfSum(const Pattern &pattern, const Read &bias, int depth = 4);

  /// Layers share their masks. Empty for a value that is not known.
  DenseMap<Value, std::vector<double>> elements;
};

/// How many times as much as its dot a score can change; infinity if that is not known.
double slopeOf(const ScoreFunction &score, algebra::Ranges &ranges);

} // namespace rx::attention
