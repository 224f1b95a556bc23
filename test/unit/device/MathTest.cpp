#include "emulator/emulator.h"

#include "base.h"

#include <algorithm>
#include <cmath>
#include <gtest/gtest.h>
#include <limits>
#include <random>
#include <vector>

// The worst hardware that is good to 1 ulp: it always picks the float below, or the one above.
namespace rx::arch {

static double roundingDirection;

static float roundBadly(double exact) {
  auto nearest = static_cast<float>(exact);
  bool isWrongSide = std::isfinite(nearest) && (exact - nearest) * roundingDirection > 0;
  return emulator::flushDenormal(isWrongSide ? std::nextafterf(nearest, roundingDirection)
                                             : nearest);
}
static float exp2(float x) { return roundBadly(std::exp2(double(emulator::flushDenormal(x)))); }
static float log2(float x) { return roundBadly(std::log2(double(emulator::flushDenormal(x)))); }
static float rcp(float x) { return roundBadly(1.0 / emulator::flushDenormal(x)); }

} // namespace rx::arch

#include "math64.h"

namespace {

using Limits = std::numeric_limits<float>;
constexpr float kInfinity = Limits::infinity();

/// Infinite for a wrong sign, a wrong NaN, or a missed zero or infinity.
double ulpsBetween(float got, double exact, double least) {
  if (std::isnan(exact) || std::isnan(got))
    return std::isnan(exact) && std::isnan(got) ? 0 : kInfinity;
  if (std::signbit(got) != std::signbit(exact))
    return kInfinity;
  if (exact == 0 || std::isinf(exact))
    return got == exact ? 0 : kInfinity;
  // Infinity stands for 2^128, the float after the largest.
  auto capped = [](double x) { return std::fmin(std::fabs(x), 0x1p128); };
  int exponent = std::clamp(std::ilogb(std::fmax(std::fabs(exact), least)), -126, 127);
  return std::ldexp(std::fabs(capped(got) - capped(exact)), 23 - exponent);
}

/// Special values, the points where a function changes method, and their neighbours.
std::vector<float> edges() {
  std::vector<float> values = {Limits::quiet_NaN()};
  for (float edge : {0.0F,        Limits::min(), 0x1p-24F,       0.5F,         0.625F, 0.7F,
                     0.70710678F, 1.0F,          2.0F,           3.0F,         4.0F,   44.3614196F,
                     87.3365448F, 88.7228394F,   103.972077F,    128.0F,       149.0F, 0x1p16F,
                     0x1p23F,     0x1p24F,       0x1.f37c8ap95F, Limits::max()})
    for (float x : {std::nextafterf(edge, 0), edge, std::nextafterf(edge, kInfinity)})
      values.insert(values.end(), {x, -x});
  return values;
}

/// Keeps the worst case seen.
struct Worst {
  double ulps = 0;
  float x = 0, y = 0;
  double least = 0;

  template <class Function>
  void check(Function function, double exact, float first, float second = 0) {
    for (double direction : {-kInfinity, kInfinity}) {
      rx::arch::roundingDirection = direction;
      if (double error = ulpsBetween(function(), exact, least); error > ulps)
        *this = {error, first, second, least};
    }
  }
};

/// An error is counted in ulps of the result, or of `least` if that is more.
void expectWithin(double bound, float (*ours)(float), double (*exact)(double), double least = 0) {
  Worst worst{.least = least};
  auto check = [&](float x) { worst.check([&] { return ours(x); }, exact(x), x); };
  for (float x : edges())
    check(x);
  // One float from each stretch of bit patterns, then more where activations live.
  std::mt19937 random(1);
  constexpr uint32_t kStretch = 1 << 13;
  for (uint64_t bits = 0; bits < uint64_t{1} << 32; bits += kStretch)
    check(rx::bitCast<float>(uint32_t(bits + random() % kStretch)));
  std::normal_distribution<float> activation(0, 2);
  for (int i = 0; i < 200'000; ++i)
    check(activation(random));
  EXPECT_LE(worst.ulps, bound) << "at " << std::hexfloat << worst.x;
}

TEST(Math, Exp) { expectWithin(2, rx::math::exp, std::exp); }
TEST(Math, Expm1) { expectWithin(3.5, rx::math::expm1, std::expm1); }
TEST(Math, Log) { expectWithin(1, rx::math::log, std::log); }
TEST(Math, Log1p) { expectWithin(1.5, rx::math::log1p, std::log1p); }
TEST(Math, Tanh) { expectWithin(2, rx::math::tanh, std::tanh); }
TEST(Math, Erf) { expectWithin(1.5, rx::math::erf, std::erf); }
TEST(Math, Sin) { expectWithin(2, rx::math::sin, std::sin); }
TEST(Math, Cos) { expectWithin(2, rx::math::cos, std::cos); }
TEST(Math, Atan) { expectWithin(2, rx::math::atan, std::atan); }

TEST(Math, ExpBesideOne) { expectWithin(2, rx::math::beside_one::exp, std::exp, 1); }
TEST(Math, TanhBesideOne) { expectWithin(2, rx::math::beside_one::tanh, std::tanh, 1); }
TEST(Math, ErfBesideOne) { expectWithin(2, rx::math::beside_one::erf, std::erf, 1); }

TEST(Math, Pow) {
  Worst worst;
  auto check = [&](float x, float y) {
    worst.check([&] { return rx::math::pow(x, y); }, std::pow(double(x), double(y)), x, y);
  };
  for (float x : edges())
    for (float y : edges())
      check(x, y);
  std::mt19937 random(1);
  auto anyFloat = [&] { return rx::bitCast<float>(uint32_t(random())); };
  std::uniform_real_distribution<float> nearOne(0.5, 2), resultExponent(-152, 130);
  for (int i = 0; i < 200'000; ++i) {
    check(anyFloat(), anyFloat());
    // Most random pairs overflow or vanish, so aim at results in range and at its upper end.
    for (float x : {std::fabs(anyFloat()), nearOne(random)}) {
      float y = resultExponent(random) / std::log2(x);
      check(x, y);
      check(-x, std::round(y));
      check(x, 128 / std::log2(x));
    }
  }
  EXPECT_LE(worst.ulps, 2) << "at " << std::hexfloat << worst.x << ", " << worst.y;
}

/// As `ulpsBetween`, in float64.
double wideUlpsBetween(double got, long double exact) {
  auto rounded = static_cast<double>(exact);
  if (std::isnan(exact) || std::isnan(got))
    return std::isnan(exact) && std::isnan(got) ? 0 : kInfinity;
  if (std::signbit(got) != std::signbit(exact))
    return kInfinity;
  if (exact == 0 || std::isinf(rounded))
    return got == rounded ? 0 : kInfinity;
  return static_cast<double>(
      std::ldexp(std::fabs(got - exact), 52 - std::max(std::ilogb(exact), -1022)));
}

std::vector<double> wideEdges() {
  using Wide = std::numeric_limits<double>;
  std::vector<double> values = {Wide::quiet_NaN()};
  // The second to last is the double that is nearest to a multiple of pi/2.
  for (double edge : {0.0, Wide::min(), 0x1p-53, 0.5, M_SQRT1_2, 1.0, M_PI_2, 2.0, 3.0, 6.0, 20.0,
                      40.0, 709.782712893384, 745.1332191019411, 750.0, 0x1p30, 0x1p53,
                      0x1.6ac5b262ca1ffp849, Wide::max()})
    for (double x : {std::nextafter(edge, 0), edge, std::nextafter(edge, Wide::infinity())})
      values.insert(values.end(), {x, -x});
  return values;
}

void expectWideWithin(double bound, double (*ours)(double), long double (*exact)(long double)) {
  std::vector<double> points = wideEdges();
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  for (int i = 0; i < 40'000; ++i)
    points.insert(points.end(), {rx::bitCast<double>(uint64_t{random()}), normal(random),
                                 std::ldexp(normal(random), i % 100 - 60)});
  auto errorAt = [&](double x) { return wideUlpsBetween(ours(x), exact(x)); };
  double worst = std::ranges::max(points, {}, errorAt);
  EXPECT_LE(errorAt(worst), bound) << "at " << std::hexfloat << worst;
}

TEST(Math64, Exp) { expectWideWithin(1.5, rx::math::exp, std::exp); }
TEST(Math64, Expm1) { expectWideWithin(2, rx::math::expm1, std::expm1); }
TEST(Math64, Log) { expectWideWithin(0.6, rx::math::log, std::log); }
TEST(Math64, Log1p) { expectWideWithin(1.5, rx::math::log1p, std::log1p); }
TEST(Math64, Tanh) { expectWideWithin(3, rx::math::tanh, std::tanh); }
TEST(Math64, Erf) { expectWideWithin(2, rx::math::erf, std::erf); }
TEST(Math64, Sin) { expectWideWithin(3, rx::math::sin, std::sin); }
TEST(Math64, Atan) { expectWideWithin(3, rx::math::atan, std::atan); }
TEST(Math64, Cos) { expectWideWithin(3, rx::math::cos, std::cos); }

TEST(Math64, Pow) {
  std::vector<std::pair<double, double>> points;
  for (double x : wideEdges())
    for (double y : wideEdges())
      points.emplace_back(x, y);
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> nearOne(0.5, 2), resultExponent(-1076, 1026);
  for (int i = 0; i < 20'000; ++i)
    for (double x : {std::fabs(rx::bitCast<double>(uint64_t{random()})), nearOne(random)}) {
      double y = resultExponent(random) / std::log2(x);
      points.insert(points.end(), {{x, y}, {-x, std::round(y)}});
    }
  auto errorAt = [](std::pair<double, double> at) {
    return wideUlpsBetween(rx::math::pow(at.first, at.second), powl(at.first, at.second));
  };
  auto worst = std::ranges::max(points, {}, errorAt);
  EXPECT_LE(errorAt(worst), 1.5) << "at " << std::hexfloat << worst.first << ", " << worst.second;
}

} // namespace
