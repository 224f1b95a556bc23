#pragma once

#include "../Compiler.h"
#include "Rig.h"
#include "Sites.h"

#include <list>

namespace rx {

/// Tries the lowerings of a contraction, each as a small model of its own on random data.
class LoweringTrials {
public:
  LoweringTrials(std::shared_ptr<Rig> rig, PipelineOptions options, std::string precision)
      : rig(std::move(rig)), options(options), precision(std::move(precision)) {}

  /// Draws the data for these sites. Comes before any build.
  Result<> load(ArrayRef<Site> sites, uint64_t seed);

  /// Any thread may call it.
  Result<std::shared_ptr<Contender>> build(const Site &site, const Config &config);

  struct Comparison {
    std::optional<Contender::Flaw> flaw;
    double speedUp = 0;
  };
  /// Checks and times a whole model beside its former self. A lowering also changes how its
  /// neighbours fuse, which only this shows. Comes last.
  Result<Comparison> compare(const Package &before, const Package &after,
                             const NamedTensors &inputs, uint64_t seed);

private:
  class Lowering;

  /// Loaded packages hold their weights on the GPU, so only the last few used stay.
  Result<Session *> sessionOf(const std::shared_ptr<const Package> &package);
  /// `slack` times the usual bound is allowed.
  Result<std::vector<Rig::Pair>> lendOutputs(const Package &package, double slack);
  Result<std::vector<double>> time(const Launches &launches, int samples);

  std::shared_ptr<Rig> rig;
  PipelineOptions options;
  std::string precision;
  /// Every input is the start of one, and every weight the start of the other.
  DeviceHandle input;
  Bytes weight;
  std::list<std::pair<std::shared_ptr<const Package>, std::unique_ptr<Session>>> sessions;
};

} // namespace rx
