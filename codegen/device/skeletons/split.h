// Scales fp32 values and splits them into fp16 halves, inside a kernel. See docs/numerics.md.
#pragma once

#include "scalar.h"

namespace rx {

/// The values that become one chunk of halves.
using Eight = Vec<float, 8>;

/// The largest magnitude seen, and the smallest that is not zero. Both are bits without the sign,
/// shifted left, which order as the magnitudes do; NaN is the largest.
struct Magnitudes {
  RX_DEVICE void include(const Eight &values) {
    RX_EACH(8) {
      U32 bits = bitCast<U32>(values[e]) << 1;
      largest = greater(largest, bits);
      belowSmallest = lesser(belowSmallest, bits - 1);
    }
  }
  U32 largest = 0, belowSmallest = ~0U;
};

/// The power of two that brings a largest magnitude just below 2^15, for `Planes` halves.
template <int Planes>
class Scale {
  static constexpr int kScaledExponent = 15, kMaxExponent = 63;
  /// A scaled value below this power of two may keep too few bits.
  static constexpr int kLossyExponent = Planes == 2 ? -5 : -14;

public:
  /// A scaled sum that is at least this, times the count of its lossy terms, is not spoilt by them:
  /// each loses 2^-25 (all of 2^-14, if flushed) of a factor below 2^15, and the sum may lose 2^-20
  /// (2^-10 with one plane).
  static constexpr float kDoubtPerLoss = (arch::kMultipliesDenormalHalves ? 0x1p-25f : 0x1p-14f) *
                                         0x1p15f * (Planes == 2 ? 0x1p20f : 0x1p10f);

  /// `largest` is as `Magnitudes` has it.
  RX_DEVICE explicit Scale(U32 largest)
      : exponent(greater(lesser(int(largest >> 24) - (127 + kScaledExponent - 1), kMaxExponent),
                         -kMaxExponent)) {}

  RX_DEVICE float factor() const { return powerOfTwo(-exponent); }
  RX_DEVICE float inverse() const { return powerOfTwo(exponent); }
  RX_DEVICE bool differsFrom(Scale other) const { return exponent != other.exponent; }

  /// Whether a value may lose bits, given its magnitude less one as `Magnitudes` has it.
  RX_DEVICE bool loses(U32 belowMagnitude) const {
    return belowMagnitude < U32(127 + kLossyExponent + exponent) << 24;
  }
  RX_DEVICE int countLossy(const Eight &values) const {
    int count = 0;
    RX_EACH(8) count += loses((bitCast<U32>(values[e]) << 1) - 1) ? 1 : 0;
    return count;
  }

private:
  RX_DEVICE static float powerOfTwo(int power) { return bitCast<float>(U32(127 + power) << 23); }

  int exponent;
};

/// `values * factor` as high halves and, with two planes, what those leave over.
template <int Planes>
RX_DEVICE Vec<Chunk, Planes> split(const Eight &values, float factor) {
  Vec<Chunk, Planes> planes;
  // While it cannot see through the factor and the high halves, AMD's compiler makes each half in
  // one mixed-precision FMA.
  factor = arch::opaque(factor);
  RX_EACH(4) {
    float a = values[2 * e], b = values[2 * e + 1];
    planes[0][e] = arch::opaque(packHalves(a * factor, b * factor));
    if constexpr (Planes == 2) {
      auto high = bitCast<Vec<F16, 2>>(planes[0][e]);
      planes[1][e] = packHalves(fma(a, factor, -toF32(high[0])), fma(b, factor, -toF32(high[1])));
    }
  }
  return planes;
}

} // namespace rx
