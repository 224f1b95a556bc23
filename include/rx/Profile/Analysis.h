#pragma once

#include "rx/Profile/Profile.h"
#include "rx/Support/Gpus.h"

namespace rx::profile {

enum class Bound : uint8_t { Compute, Memory, Launch };
enum class Strategy : uint8_t { Fuse, Rewrite, UseAiter, Generate, Tune, Leave };

std::string_view nameOf(Bound bound);
std::string_view nameOf(Strategy strategy);
std::string_view nameOf(Category category);
std::string_view nameOf(Unit unit);

/// Operations a second, at best.
double rateOf(const Gpu &gpu, Unit unit);

/// The GPU that a user means, however they space and case its name.
Result<const Gpu *> gpuNamed(std::string_view name);

/// Something that models do often, and that one kernel can do.
struct Idiom {
  std::string_view name;
  /// Operators in a row, with spaces between. `a|b` is either, `a?` may be absent, `~a` may stand
  /// there without being a part, and `a=V` has V as its second argument.
  std::string_view pattern;
  /// The AITER function that does it, and the variable under which vLLM uses AITER for it, if any.
  std::string_view aiter, vllmSwitch;
};

/// Calls in a row that one kernel could replace, and every repetition of them.
struct Run {
  /// Null for a run that the catalogue does not have.
  const Idiom *idiom = nullptr;
  /// Whether the idiom's AITER function suits the GPU and the types.
  bool suitsAiter = false;
  std::vector<size_t> sites;
  /// Of each of those, over all repetitions.
  std::vector<double> siteMicroseconds;
  Time time;
  std::optional<double> winMicroseconds;
};

struct Roofline {
  Bound bound;
  /// The time that one call needs at the GPU's achievable rates, over the time that it took.
  double share;
  /// Over all calls, and with fusion.
  double winMicroseconds;
};

/// An operator at one shape.
struct Bottleneck {
  Site site;
  /// Empty unless both the work and the GPU are known.
  std::optional<Roofline> roofline;
  Strategy strategy = Strategy::Leave;
  std::string advice;

  double flopsPerSecond() const { return perSecond(site.work->flops); }
  double bytesPerSecond() const { return perSecond(site.work->bytes); }
  double intensity() const { return site.work->flops / site.work->bytes; }

private:
  double perSecond(double amount) const {
    return 1e6 * amount * static_cast<double>(site.calls.count) / site.calls.microseconds;
  }
};

struct Analysis {
  Profile profile;
  /// Null if it is not known.
  const Gpu *gpu = nullptr;
  /// Those with a roofline by the time to win, and the others by their time. The group that takes
  /// longer comes first.
  std::vector<Bottleneck> bottlenecks;
  /// By the time to win.
  std::vector<Run> runs;
  double winMicroseconds = 0, unknownMicroseconds = 0;

  double microseconds() const {
    return profile.kernels.microseconds + profile.transfers.microseconds;
  }
};

/// `gpu` is null to go by the profile's devices.
Analysis analyze(Profile profile, const Gpu *gpu);

/// "bfloat16[8, 64], float32[64]": the tensors among a site's operands.
std::string tensorsOf(const Site &site);

} // namespace rx::profile
