// float64 functions, from fused multiply-adds and divisions. Include an architecture header first.
//
// Each follows C for infinities, NaN, signed zeros and denormals. A sweep of the whole range finds
// errors within these ulp:
//
//   log 0.6    exp, log1p, pow 1.5    expm1, erf 2    tanh, sin, cos, atan 3
//
// All but erf's tail are Taylor series.
#pragma once

#include "math.h"

namespace rx::math {
namespace detail {

using WidePair = PairOf<double>;
constexpr double kWideLn2 = 0x1.62e42fefa39efp-1, kWideLn2Low = 0x1.abc9e3b39803fp-56;

/// The sum over i from `First` to `Last` of `coefficient(i) * x^(i - First)`.
template <int First, int Last, class Series>
RX_DEVICE double series(double x) {
  constexpr double kCoefficient = Series::coefficient(First);
  if constexpr (First == Last)
    return kCoefficient;
  else
    return fma(series<First + 1, Last, Series>(x), x, kCoefficient);
}

RX_DEVICE constexpr double factorial(int n) {
  double product = 1;
  for (int i = 2; i <= n; ++i)
    product *= i;
  return product;
}

// clang-format off
struct Exp { RX_DEVICE static constexpr double coefficient(int i) { return 1 / factorial(i); } };
struct Sin { RX_DEVICE static constexpr double coefficient(int i) { return 1 / factorial(2 * i + 1); } };
struct Cos { RX_DEVICE static constexpr double coefficient(int i) { return 1 / factorial(2 * i); } };
struct Atanh { RX_DEVICE static constexpr double coefficient(int i) { return 1.0 / (2 * i + 1); } };
struct Erf { RX_DEVICE static constexpr double coefficient(int i) { return Exp::coefficient(i) / (2 * i + 1); } };
// clang-format on

/// Adding this leaves the nearest whole number in the low bits.
constexpr double kWideRounder = 0x1.8p52;

RX_DEVICE double powerOfTwo(I32 exponent) { return bitCast<double>(U64(exponent + 1023) << 52); }

/// (1 + excess) * 2^exponent
struct Exponential {
  double excess;
  I32 exponent;
};

/// e^(x + tiny)
RX_DEVICE Exponential exponential(double x, double tiny) {
  if (abs(x) > 750) {
    x = copySign(750.0, x);
    tiny = 0;
  }
  double shifted = fma(x, 1 / kWideLn2, kWideRounder), n = shifted - kWideRounder;
  double rest = fma(n, -kWideLn2, x), low = fma(n, -kWideLn2Low, tiny), sum = rest + low;
  return {rest + fma(sum * sum, series<2, 14, Exp>(sum), low), I32(bitCast<U64>(shifted))};
}

/// Two factors reach both the denormals and infinity.
RX_DEVICE double valueOf(Exponential e) {
  I32 exponent = e.excess == e.excess ? e.exponent : 0;
  return (1 + e.excess) * powerOfTwo(exponent / 2) * powerOfTwo(exponent - exponent / 2);
}

/// log(x) to about 64 bits, from log(m) = 2 atanh(s) with s = (m - 1) / (m + 1).
RX_DEVICE WidePair preciseLog(double x) {
  if (!(x > 0 && x <= kLargestOf<double>))
    return {x == 0 ? -bitCast<double>(U64(0x7ff) << 52) : x < 0 ? bitCast<double>(~U64(0)) : x, 0};
  constexpr U64 kSqrtHalf = 0x3fe6a09e667f3bcd;
  bool isDenormal = x < 0x1p-1022;
  U64 bits = bitCast<U64>(isDenormal ? x * 0x1p52 : x), field = (bits - kSqrtHalf) >> 52 << 52;
  double m = bitCast<double>(bits - field),
         exponent = I32(I64(field) >> 52) - (isDenormal ? 52 : 0);
  double f = m - 1, s = f / (m + 1), sLow = fma(-s, f, fma(-2.0, s, f)) / (m + 1);
  WidePair square = exactProduct(s, s), cube = exactProduct(square.high, s);
  constexpr double kThird = 1.0 / 3;
  double rest = fma(square.high, series<2, 13, Atanh>(square.high), kThird * 0x1p-54);
  WidePair third = exactProduct(cube.high, kThird), atanh = exactSum(s, third.high);
  double low = fma(fma(square.low, s, cube.low), kThird, third.low) + fma(sLow, square.high, sLow);
  atanh = exactSum(atanh.high, fma(cube.high, rest, low + atanh.low));
  WidePair whole = exactProduct(exponent, kWideLn2), sum = exactSum(whole.high, 2 * atanh.high);
  return exactSum(sum.high, fma(exponent, kWideLn2Low, whole.low) + fma(2.0, atanh.low, sum.low));
}

/// An angle of `quarters` * pi/2 + `rest`, modulo a full turn, with |rest| < 0.8.
struct WideAngle {
  U32 quarters;
  double rest;
};

/// Word `index` of 2/pi, after one of zeros. An array would live in scratch memory.
template <class... Rest>
RX_DEVICE U64 pick(U32 index, U64 first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0)
    return first;
  else
    return index == 0 ? first : pick(index - 1, rest...);
}
RX_DEVICE U64 wordOfTwoOverPi(U32 index) {
  return pick(index, 0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
              0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
              0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
              0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
              0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab);
}

RX_DEVICE U64 upperProduct(U64 a, U64 b) {
  U64 middle = (a >> 32) * U32(b) + (U64(U32(a)) * U32(b) >> 32);
  return (a >> 32) * (b >> 32) + (middle >> 32) + ((U32(a) * (b >> 32) + U32(middle)) >> 32);
}

constexpr double kHalfPi = 0x1.921fb54442d18p+0, kHalfPiLow = 0x1.1a62633145c07p-54;

/// Payne and Hanek's reduction, as for fp32 but with 192 bits of 2/pi.
RX_DEVICE WideAngle reduceLargeAngle(double x) {
  U64 bits = bitCast<U64>(x), significand = bits << 12 >> 12 | U64(1) << 52;
  U32 skipped = U32(bits >> 52) - 1013, shift = skipped % 64;
  auto word = [&](U32 i) RX_LAMBDA {
    return wordOfTwoOverPi(skipped / 64 + i) << shift |
           wordOfTwoOverPi(skipped / 64 + i + 1) >> 1 >> (63 - shift);
  };
  U64 middle = word(1), carried = upperProduct(significand, word(2));
  U64 lower = significand * middle + carried;
  U64 turns = significand * word(0) + upperProduct(significand, middle) + (lower < carried ? 1 : 0);
  double fraction = fma(double(I32(turns >> 30)), 0x1p32, double(U32(turns << 2 | lower >> 62)));
  fraction = fma(fraction, 0x1p64, double(lower << 2)) * 0x1p-128;
  return {U32((turns + (U64(1) << 61)) >> 62), fma(fraction, kHalfPi, fraction * kHalfPiLow)};
}

/// For x >= 0. Infinity and NaN give NaN.
RX_DEVICE WideAngle reduceAngle(double x) {
  if (x > 0x1p30 && x <= kLargestOf<double>)
    return reduceLargeAngle(x);
  double shifted = fma(x, 1 / kHalfPi, kWideRounder), n = shifted - kWideRounder;
  return {U32(bitCast<U64>(shifted)),
          fma(n, 0x1.f1976b7ed8fbcp-110, fma(n, -kHalfPiLow, fma(n, -kHalfPi, x)))};
}

RX_DEVICE double sine(U32 quarters, double rest) {
  double s = -rest * rest;
  double value = quarters & 1 ? series<0, 9, Cos>(s) : fma(rest * s, series<1, 8, Sin>(s), rest);
  return quarters & 2 ? -value : value;
}

} // namespace detail

RX_DEVICE double exp(double x) { return detail::valueOf(detail::exponential(x, 0)); }

RX_DEVICE double expm1(double x) {
  detail::Exponential e = detail::exponential(x, 0);
  if (!(abs(x) < 40))
    return detail::valueOf(e) - 1;
  double scale = detail::powerOfTwo(e.exponent);
  return copySign(fma(e.excess, scale, scale - 1), x);
}

RX_DEVICE double log(double x) { return detail::preciseLog(x).high; }

RX_DEVICE double log1p(double x) {
  double sum = 1 + x, lost = x - (sum - 1);
  detail::WidePair logarithm = detail::preciseLog(sum);
  return sum == 1 ? x
                  : logarithm.high + (abs(lost) > 0 ? logarithm.low + lost / sum : logarithm.low);
}

RX_DEVICE double tanh(double x) {
  double grown = expm1(2 * (abs(x) > 20 ? 20 : abs(x)));
  return copySign(grown / (grown + 2), x);
}

RX_DEVICE double erf(double x) {
  // 2 / sqrt(pi) - 1
  constexpr double kSlope = 0x1.06eba8214db69p-3;
  double a = abs(x) > 6 ? 6 : abs(x), s = -a * a;
  if (a < 1)
    return fma(fma(s * (1 + kSlope), detail::series<1, 18, detail::Erf>(s), kSlope), x, x);
  // A Chebyshev fit of erfc(a) * exp(a * a).
  double scaled = detail::polynomial(
      (a - 2.5) / (a + 2.5), 0.21080636406114356, -0.3717367339489732, 0.251713193217456,
      -0.12503305237885554, 0.0399225390747838, -0.0039937011641469865, -0.002642365927759658,
      0.0008759154019168855, 0.00022837955896605415, -0.00012887649615317198,
      -3.4172229273553035e-05, 1.8609712314617464e-05, 7.484801178526281e-06,
      -2.2842173094341345e-06, -1.562525850774316e-06, 8.134380709229634e-08);
  return copySign(fma(-scaled, exp(s), 1.0), x);
}

RX_DEVICE double sin(double x) {
  detail::WideAngle angle = detail::reduceAngle(abs(x));
  return detail::sine(angle.quarters + U32(bitCast<U64>(x) >> 63 << 1), angle.rest);
}

RX_DEVICE double cos(double x) {
  detail::WideAngle angle = detail::reduceAngle(abs(x));
  return detail::sine(angle.quarters + 1, angle.rest);
}

RX_DEVICE double atan(double x) {
  using namespace detail;
  // The angle's distance from the nearest multiple of pi/4.
  double a = abs(x), turned = a > 2.4 ? 1 : a > 0.42 ? 0.5 : 0;
  double t = a > 2.4 ? -1 / a : a > 0.42 ? (a - 1) / (a + 1) : a, s = -t * t;
  double small = fma(t * s, series<1, 21, Atanh>(s), turned * kHalfPiLow);
  return copySign(fma(turned, kHalfPi, t) + small, x);
}

RX_DEVICE double pow(double x, double y) {
  using namespace detail;
  WidePair logarithm = preciseLog(abs(x)), power = exactProduct(y, logarithm.high);
  return signedPower(x, y, valueOf(exponential(power.high, fma(y, logarithm.low, power.low))));
}

} // namespace rx::math
