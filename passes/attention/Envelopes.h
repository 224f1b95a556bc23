#pragma once

#include "Pattern.h"
#include "rx/IR/Attention.h"

namespace rx::attention {

/// The narrowest band outside which a mask hides every score.
struct Envelope {
  Band band;
  /// Whether the mask does nothing inside the band.
  bool isExact;
};

/// Finds the envelopes of constant masks over rows and keys.
class Envelopes {
public:
  /// `hiding` is the element of `mask` that hides a score; `neutral` leaves it as it is.
  std::optional<Envelope> of(const Pattern &pattern, const Read &mask, double hiding,
                             double neutral);

private:
  /// Layers share their masks. Empty for a value that is not known.
  DenseMap<Value, std::vector<double>> elements;
};

} // namespace rx::attention
