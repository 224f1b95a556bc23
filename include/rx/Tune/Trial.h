#pragma once

#include "rx/Tune/Candidate.h"

#include <vector>

namespace rx {

/// Stands for the device in what was never run.
inline constexpr std::string_view kModelledDevice = "modelled";

/// What was tuned, and for what. A site is the digest of a kernel's or a contraction's IR.
struct TuningKey {
  std::string site, target, device, compiler;

  bool isModelled() const { return device == kModelledDevice; }
};

/// `Unchecked` has a modelled time, and is checked only if it is about to win.
enum class Outcome : uint8_t { NotBuilt, Crashed, Hung, Wrong, Unchecked, Right };

struct Timing {
  double microseconds = 0;
  /// The range of the middle half of the samples, over their median.
  double jitter = 0;

  static Timing of(std::vector<double> samples);
  /// The time by which candidates are ranked.
  double penalized() const { return microseconds * (1 + jitter / 2); }
};

struct Trial {
  TuningKey key;
  /// `model` is a digest of the one whose budget paid for it.
  std::string name, model, strategy;
  /// Empty for the untuned choice.
  Config config;
  Outcome outcome = Outcome::NotBuilt;
  /// Why it failed.
  std::string detail;
  /// If it hung, the limit that it passed.
  Timing timing;
  double modelledMicroseconds = 0, reward = 0;
  /// What it took of the budget.
  double seconds = 0;
  /// Microseconds since 1970.
  int64_t finished = 0;

  bool hasTime() const { return outcome >= Outcome::Unchecked; }
};

/// The best choice for a key.
struct Record {
  TuningKey key;
  std::string name;
  /// Sites of one family differ only in their sizes.
  std::string family;
  std::vector<int64_t> sizes;
  /// Empty if nothing beat the untuned choice.
  Config config;
  double microseconds = 0, untunedMicroseconds = 0;
  /// How many trials it was chosen from.
  int64_t trials = 0;
  int64_t finished = 0;
};

/// The whole part is the milestone: 0 does not build, 1 is wrong or does not finish, 2 is right, 3
/// beats the untuned time by 5%, and 4 beats the baseline by 5% as well. From 2 on, the fraction
/// grows with speed. A baseline of 0 is none.
double rewardOf(const Trial &trial, double untunedMicroseconds, double baselineMicroseconds = 0);

int64_t microsecondsSince1970();

} // namespace rx
