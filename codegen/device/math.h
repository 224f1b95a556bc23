// fp32 functions built on the hardware's exp2, log2 and rcp. Include an architecture header first.
//
// Each follows C for infinities, NaN, signed zeros and denormals. With instructions that are off by
// up to 1 ulp, as AMD's are, a sweep of the whole float range finds errors within these ulp:
//
//   log 1    log1p, erf 1.5    exp, tanh, sin, cos, atan, pow 2    expm1 3.5
//
// The polynomials are minimax fits whose coefficients were rounded one at a time.
#pragma once

#include "base.h"

namespace rx::math {
namespace detail {

constexpr float kLog2E = 1.44269502f, kLog2ELow = 1.92596303e-08f;
constexpr float kLn2 = 0.693147182f, kLn2Low = -1.90465421e-09f;
constexpr float kSmallestNormal = 0x1p-126f, kLargest = 0x1.fffffep127f;
template <class F>
constexpr F kLargestOf = F(sizeof(F) == 4 ? kLargest : 0x1.fffffffffffffp1023);

/// Coefficients come lowest power first.
template <class F, class... Rest>
RX_DEVICE F polynomial(F x, F constant, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0)
    return constant;
  else
    return fma(polynomial(x, rest...), x, constant);
}

/// A product that the compiler cannot fuse into later sums, which would change its rounding error.
template <class F>
RX_DEVICE F roundedProduct(F a, F b) {
  return fma(a, b, F(0));
}

/// 2^power * (1 + tiny), or 0 where that is denormal.
RX_DEVICE float exp2Flushed(float power, float tiny) {
  float rough = arch::exp2(power), fine = fma(rough, tiny, rough);
  // Out of range, `tiny` means nothing and can make a NaN of the right answer.
  return fine >= 0.0f ? fine : rough;
}

/// The same, denormal results included.
RX_DEVICE float exp2Corrected(float power, float tiny) {
  bool isLow = power < -64.0f;
  return exp2Flushed(isLow ? power + 64.0f : power, tiny) * (isLow ? 0x1p-64f : 1.0f);
}

/// e^x, from one of those.
template <float (*Exp2)(float, float)>
RX_DEVICE float expBy(float x) {
  float power = roundedProduct(x, kLog2E);
  return Exp2(power, fma(power, -kLn2Low, fma(power, -kLn2, x)));
}

/// For x >= 0. Near 0 its error is small only beside 1.
RX_DEVICE float tanhByExp(float x) {
  return fma(-2.0f, arch::rcp(arch::exp2(x * (2 * kLog2E)) + 1.0f), 1.0f);
}

/// x = significand * 2^exponent, with the significand between sqrt(1/2) and sqrt(2).
struct Factored {
  float significand, exponent;
  /// False unless x is positive and finite. Then only `edgeLog`, its logarithm, is meaningful.
  bool isOrdinary;
  float edgeLog;
};

RX_DEVICE Factored factor(float x) {
  constexpr U32 kSqrtHalf = 0x3f3504f3;
  bool isDenormal = x < kSmallestNormal;
  float normal = isDenormal ? x * 0x1p23f : x;
  U32 exponentField = (bitCast<U32>(normal) - kSqrtHalf) & 0xff800000;
  return {bitCast<float>(bitCast<U32>(normal) - exponentField),
          fma(float(I32(exponentField)), 0x1p-23f, isDenormal ? -23.0f : 0.0f),
          x > 0.0f && x <= kLargest, arch::log2(normal)};
}

/// log(x) + tiny. NVIDIA's log2 has a small absolute error only, so it is no use near 1.
RX_DEVICE float logPlus(float x, float tiny) {
  Factored parts = factor(x);
  float f = parts.significand - 1.0f;
  float curve = polynomial(f, -0.499999881f, 0.333333254f, -0.250016004f, 0.20002f, -0.166087627f,
                           0.14181219f, -0.132446885f, 0.129084989f, -0.0762286186f);
  float small = fma(f * curve, f, fma(parts.exponent, kLn2Low, tiny));
  return parts.isOrdinary ? fma(parts.exponent, kLn2, f + small) : parts.edgeLog;
}

/// The unevaluated sum high + low.
template <class F>
struct PairOf {
  F high, low;
};
using Pair = PairOf<float>;

/// Exact, given that |large| >= |small| or large is zero.
template <class F>
RX_DEVICE PairOf<F> exactSum(F large, F small) {
  F high = large + small;
  return {high, small - (high - large)};
}

template <class F>
RX_DEVICE PairOf<F> exactProduct(F a, F b) {
  F high = roundedProduct(a, b);
  return {high, fma(a, b, -high)};
}

/// log2(x) to about 32 bits, from log(m) = 2 atanh(s) with s = (m - 1) / (m + 1).
RX_DEVICE Pair preciseLog2(float x) {
  Factored parts = factor(x);
  float f = parts.significand - 1.0f, inverse = arch::rcp(parts.significand + 1.0f);
  float s = roundedProduct(f, inverse), sLow = fma(-s, f, fma(-2.0f, s, f)) * inverse;
  Pair square = exactProduct(s, s), cube = exactProduct(square.high, s);
  constexpr float kThird = 0.333333313f;
  float rest = square.high * polynomial(square.high, 0.200004861f, 0.142493844f, 0.121399388f);
  Pair third = exactProduct(cube.high, kThird), atanh = exactSum(s, third.high);
  float low = fma(fma(square.low, s, cube.low), kThird, third.low) + fma(sLow, square.high, sLow);
  atanh = exactSum(atanh.high, fma(cube.high, rest, low + atanh.low));
  Pair fraction = exactProduct(atanh.high, 2 * kLog2E);
  fraction.low = fma(atanh.low, 2 * kLog2E, fma(atanh.high, 2 * kLog2ELow, fraction.low));
  Pair sum = exactSum(parts.exponent, fraction.high);
  return {parts.isOrdinary ? sum.high : parts.edgeLog, sum.low + fraction.low};
}

/// An angle of `quarters` * pi/2 + `rest`, modulo a full turn, with |rest| < 0.8.
struct Angle {
  U32 quarters;
  float rest;
};

/// Payne and Hanek's reduction, for x >= 2^7: multiplies x's 24 bits by the 96 bits of 2/pi that
/// yield neither whole turns nor a negligible fraction.
RX_DEVICE Angle reduceLargeAngle(float x) {
  U32 bits = bitCast<U32>(x), skipped = (bits >> 23) - 120;
  // 2/pi, after 32 zeros. Selects stand in for an array, which would live in scratch memory.
  constexpr U64 k0 = 0x00000000a2f9836e, k1 = 0x4e441529fc2757d1, k2 = 0xf534ddc0db629599,
                k3 = 0x3c439041fe5163ab;
  U64 first = skipped < 64 ? k0 : skipped < 128 ? k1 : k2;
  U64 second = skipped < 64 ? k1 : skipped < 128 ? k2 : k3;
  U64 third = skipped < 64 ? k2 : k3;
  U32 shift = skipped % 64;
  U64 upper = first << shift | second >> 1 >> (63 - shift);
  U64 lower = (second << shift | third >> 1 >> (63 - shift)) >> 32;
  U64 significand = (bits & 0x7fffff) | 0x800000;
  U64 turns = significand * upper + (significand * lower >> 32);
  double fraction = fma(double(I32(turns >> 30)), 0x1p32, double(U32(turns << 2)));
  return {U32((turns + (U64(1) << 61)) >> 62), float(fraction * 0x1.921fb54442d18p-64)};
}

/// For x >= 0. Infinity and NaN give NaN.
RX_DEVICE Angle reduceAngle(float x) {
  if (x > 0x1p16f && x <= kLargest)
    return reduceLargeAngle(x);
  // Adding this leaves the nearest whole number in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  float shifted = fma(x, 0.636619747f, kRounder), n = shifted - kRounder;
  return {bitCast<U32>(shifted),
          fma(n, 1.71512451e-15f, fma(n, 4.37113883e-08f, fma(n, -1.57079637f, x)))};
}

RX_DEVICE float sine(U32 quarters, float rest) {
  float s = rest * rest;
  float odd = fma(rest * s, polynomial(s, -0.166666538f, 0.0083320979f, -0.000195060231f), rest);
  float even = polynomial(s, 1.0f, -0.5f, 0.0416666456f, -0.00138872908f, 2.44286457e-05f);
  return bitCast<float>(bitCast<U32>(quarters & 1 ? even : odd) ^ (quarters & 2) << 30);
}

/// x^y, given |x|^y.
template <class F>
RX_DEVICE F signedPower(F x, F y, F magnitude) {
  if (y == 0 || x == 1 || (x == -1 && abs(y) > kLargestOf<F>))
    return 1;
  bool isWhole = trunc(y) == y, isOdd = isWhole && trunc(F(0.5) * y) != F(0.5) * y;
  if (!isWhole && x < 0 && x >= -kLargestOf<F>)
    return bitCast<float>(0x7fc00000U);
  return isOdd ? copySign(magnitude, x) : magnitude;
}

} // namespace detail

/// For a result to which 1 or more is added: these are within 2 ulp of 1, or of exp if that is
/// more.
namespace beside_one {

RX_DEVICE float exp(float x) { return detail::expBy<detail::exp2Flushed>(x); }

RX_DEVICE float tanh(float x) { return copySign(detail::tanhByExp(abs(x)), x); }

RX_DEVICE float erf(float x) {
  // Past the fitted range this keeps falling, so it needs no clamp.
  float slope =
      detail::polynomial(abs(x), -1.62790859f, -0.91841644f, -0.148481473f, 0.0282534827f,
                         -0.000774492277f, -0.00148948468f, 0.00044551093f, -4.5357996e-05f);
  return copySign(1.0f - arch::exp2(slope * abs(x)), x);
}

} // namespace beside_one

RX_DEVICE float exp(float x) { return detail::expBy<detail::exp2Corrected>(x); }

RX_DEVICE float expm1(float x) {
  float curve = detail::polynomial(x, 0.5f, 0.166666716f, 0.0416666418f, 0.00833265204f,
                                   0.00138899288f, 0.000200937764f, 2.48212345e-05f);
  return copySign(abs(x) < 0.7f ? fma(x * curve, x, x) : exp(x) - 1.0f, x);
}

RX_DEVICE float log(float x) { return detail::logPlus(x, 0.0f); }

RX_DEVICE float log1p(float x) {
  float sum = 1.0f + x, lost = x - (sum - 1.0f);
  return sum == 1.0f ? x : detail::logPlus(sum, lost * arch::rcp(sum));
}

RX_DEVICE float tanh(float x) {
  float a = abs(x), s = x * x;
  float curve = detail::polynomial(s, -0.333332837f, 0.133314863f, -0.0537431724f, 0.0206497088f,
                                   -0.00571620278f);
  return copySign(a < 0.625f ? fma(s * curve, a, a) : detail::tanhByExp(a), x);
}

RX_DEVICE float erf(float x) {
  float a = abs(x);
  float curve = detail::polynomial(x * x, 0.128379166f, -0.37612626f, 0.112835787f, -0.0268533472f,
                                   0.0051871622f, -0.00079978531f, 7.80690316e-05f);
  // Past the fitted range this keeps falling, so it needs no clamp.
  float log2Erfc = detail::polynomial(a - 1.0f, -2.66841674f, -3.80721498f, -1.2165029f,
                                      -0.0592265725f, 0.0130583653f, -0.00167140074f);
  float far = 1.0f - arch::exp2(log2Erfc), near = fma(curve, a, a);
  return copySign(a < 1.0f ? near : far, x);
}

RX_DEVICE float sin(float x) {
  detail::Angle angle = detail::reduceAngle(abs(x));
  return detail::sine(angle.quarters + (bitCast<U32>(x) >> 31 << 1), angle.rest);
}

RX_DEVICE float cos(float x) {
  detail::Angle angle = detail::reduceAngle(abs(x));
  return detail::sine(angle.quarters + 1, angle.rest);
}

RX_DEVICE float atan(float x) {
  float a = abs(x), t = a > 1.0f ? arch::rcp(a) : a, s = t * t;
  float curve = detail::polynomial(s, -0.333331525f, 0.199937686f, -0.142110243f, 0.106658928f,
                                   -0.0755199343f, 0.0432094261f, -0.0163665209f, 0.00292035984f);
  float near = fma(s * curve, t, t);
  return copySign(a > 1.0f ? 1.57079637f - (near + 4.37113883e-08f) : near, x);
}

RX_DEVICE float pow(float x, float y) {
  using namespace detail;
  Pair logarithm = preciseLog2(abs(x)), power = exactProduct(y, logarithm.high);
  float tiny = fma(y, logarithm.low, power.low) * kLn2;
  // A power that rounds up to 128 may still have a finite result.
  bool isHigh = power.high > 127.0f;
  float magnitude = exp2Corrected(isHigh ? power.high - 1.0f : power.high, tiny);
  magnitude *= isHigh ? 2.0f : 1.0f;
  return signedPower(x, y, magnitude);
}

} // namespace rx::math
