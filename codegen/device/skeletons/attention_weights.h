// Turns a tile of scores into weights that fit fp16, relative to the largest score so far.
#pragma once

#include "math.h"
#include "skeletons/attention_units.h"

namespace rx {

RX_DEVICE float infinity() { return bitCast<float>(0x7f800000); }
/// The other one, if one is NaN. A NaN score still makes a NaN weight.
RX_DEVICE float largerNumber(float a, float b) { return RX_BUILTIN(fmaxf)(a, b); }

/// One row of a softmax. Without a score function, `dotScale` joins the exponent's factor.
template <class Config>
class RunningSoftmax {
  static constexpr bool kOnDots = !Config::kHasScore;
  /// As a half, the largest weight is 2^14. Where a factor would cost an instruction, the exponent
  /// has `kTop` added instead.
  static constexpr int kHalfTop = Config::kHalves == 0 ? 0 : 14;
  static constexpr int kTop = Config::Unit::kScalesFreely ? 0 : kHalfTop;

public:
  static constexpr bool kTakesDots = kOnDots;
  RX_DEVICE static float hidden() { return -infinity(); }
  RX_DEVICE static float sizeOf(float score) { return score; }

  RX_DEVICE void start(float dotScale) {
    unit = kOnDots ? dotScale : 1.0f;
    largest = kOnDots ? -0x1p60f : -math::detail::kLargest;
    offset = fma(-largest, toPower(), float(kTop));
    total = 0;
  }

  /// Whether a weight would be twice that of the largest score so far, or more.
  RX_DEVICE bool outgrows(float size) const { return powerOf(size) >= kTop + 1; }

  /// Takes in the largest size of a tile. Returns the factor for all earlier weights.
  RX_DEVICE float raise(float size) {
    float old = largest, oldOffset = offset;
    largest = largerNumber(largest, size);
    offset = fma(-largest, toPower(), float(kTop));
    float fade = arch::exp2(kOnDots ? offset - oldOffset : (old - largest) * toPower());
    total *= fade;
    return fade;
  }

  RX_DEVICE float weigh(float score) const { return arch::exp2(powerOf(score)); }

  /// What weights are multiplied by as they become halves.
  RX_DEVICE float factor() const { return float(1 << (kHalfTop - kTop)); }
  /// What the sums are multiplied by, once `total` is the whole row's.
  RX_DEVICE float normalizer() const { return divide(1.0f, total * factor()); }
  /// Whether every score was -inf.
  RX_DEVICE bool isUndefined() const { return !kOnDots && total == 0; }
  /// Huge dots can round the offset so far that every weight is small.
  RX_DEVICE bool isDoubtful() const { return !(total >= float(1 << kTop) / 4); }
  /// The size of score beside which an error is judged.
  RX_DEVICE float yardstick() const { return largerNumber(abs(largest * unit), 1.0f); }

  float total;

private:
  RX_DEVICE float toPower() const { return unit * math::detail::kLog2E; }
  RX_DEVICE float powerOf(float score) const {
    return kOnDots ? fma(score, toPower(), offset) : fma(score - largest, toPower(), float(kTop));
  }

  float unit, largest, offset;
};

/// One row whose scores are its weights.
template <class Config>
class RunningScale {
public:
  static constexpr bool kTakesDots = false;
  RX_DEVICE static float hidden() { return 0; }
  RX_DEVICE static float sizeOf(float score) { return abs(score); }

  RX_DEVICE void start(float /*dotScale*/) { largest = 0; }

  RX_DEVICE bool outgrows(float size) const { return size > largest; }

  RX_DEVICE float raise(float size) {
    float old = normalizer();
    largest = largerNumber(largest, size);
    return old * factor();
  }

  RX_DEVICE float weigh(float score) const { return score; }

  RX_DEVICE float factor() const { return Config::kHalves == 0 ? 1.0f : scale().factor(); }
  RX_DEVICE float normalizer() const { return Config::kHalves == 0 ? 1.0f : scale().inverse(); }
  RX_DEVICE bool isUndefined() const { return false; }
  RX_DEVICE bool isDoubtful() const { return false; }
  RX_DEVICE float yardstick() const { return largest; }

private:
  RX_DEVICE auto scale() const { return Scale<Config::Unit::kPlanes>(bitCast<U32>(largest) << 1); }

  float largest;
};

} // namespace rx
