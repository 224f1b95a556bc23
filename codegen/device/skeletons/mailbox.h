// Floats that many blocks read at every step, where a tag of their own would double the traffic.
#pragma once

#include "arch/coherent.h"
#include "scalar.h"

namespace rx {

/// Words of an exchange, all of which are posted at each use. A word's lowest bit tells one use
/// from the one before, so a use may begin only when all readers are done with that one.
class Mailbox {
public:
  /// `use` counts from 0, over all runs.
  RX_DEVICE Mailbox(U32 *words, U32 use) : words(words), tag(~use & 1) {}

  /// Keeps 23 of the 24 bits. Rounding to odd has no bias, and makes no infinity and loses no NaN.
  RX_DEVICE void post(int at, float value) const {
    U32 bits = bitCast<U32>(value);
    arch::storeCoherent(words + at, (bits & ~1U) | (bits & 1) << 1 | tag);
  }

  template <int N>
  RX_DEVICE Vec<U32, N> peek(int at) const {
    return arch::loadCoherentWords<N>(words + at);
  }

  template <int N>
  RX_DEVICE bool areFresh(const Vec<U32, N> &peeked) const {
    U32 stale = 0;
    RX_EACH(N) stale |= peeked[e] ^ tag;
    return (stale & 1) == 0;
  }

  template <int N>
  RX_DEVICE static Vec<float, N> valuesOf(Vec<U32, N> peeked) {
    RX_EACH(N) peeked[e] &= ~1U;
    return bitCast<Vec<float, N>>(peeked);
  }

private:
  U32 *words;
  U32 tag;
};

} // namespace rx
