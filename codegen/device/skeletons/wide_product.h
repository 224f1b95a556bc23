// Products whose exponent is kept apart. However they are grouped, no part overflows or vanishes:
// only the result meets the limits of its type.
#pragma once

#include "scalar.h"

namespace rx {

/// `mantissa * 2^exponent`. The mantissa's range has room for a product of 90 tidy values and
/// four fresh ones.
template <class F, class Bits, int FractionBits, int Bias>
struct Wide {
  /// A fresh value. Its mantissa is below 4, and at least 1 unless `x` is denormal or special.
  RX_DEVICE static Wide of(F x) {
    Bits field = lesser<Bits>(bitCast<Bits>(x) >> FractionBits & (2 * Bias + 1), 2 * Bias - 1);
    return {x * powerOfTwo(Bias - field), field - Bias};
  }

  RX_DEVICE F value() const {
    Bits power = clamped(2 * Bias - 2), half = power >> 1;
    return mantissa * powerOfTwo(half) * powerOfTwo(power - half);
  }

  RX_DEVICE Wide times(Wide other) const {
    return {mantissa * other.mantissa, exponent + other.exponent};
  }

  /// The same number, with a mantissa from 1 to 2. The exponent saturates, a million extreme
  /// factors out, so that adding another cannot wrap.
  RX_DEVICE Wide tidy() const {
    Wide own = of(mantissa);
    return {own.mantissa, own.exponent + clamped(Bits(1) << (8 * sizeof(Bits) - 4))};
  }

  RX_DEVICE Bits clamped(Bits limit) const { return greater(lesser(exponent, limit), -limit); }
  RX_DEVICE static F powerOfTwo(Bits power) { return bitCast<F>((Bias + power) << FractionBits); }

  F mantissa;
  Bits exponent;
};

using WideF32 = Wide<float, I32, 23, 127>;
using WideF64 = Wide<double, I64, 52, 1023>;

RX_DEVICE WideF32 multiply(WideF32 a, WideF32 b) { return a.times(b).tidy(); }
RX_DEVICE WideF64 multiply(WideF64 a, WideF64 b) { return a.times(b).tidy(); }

/// For a skeleton that combines by `times`. Plain numbers need nothing.
template <class T>
RX_DEVICE T tidy(T x) {
  return x;
}
RX_DEVICE WideF32 tidy(WideF32 x) { return x.tidy(); }
RX_DEVICE WideF64 tidy(WideF64 x) { return x.tidy(); }

} // namespace rx
