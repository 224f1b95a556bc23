#pragma once

#include "../Compiler.h"
#include "Rig.h"
#include "Sites.h"

namespace rx {

/// A site's kernel with `config`, built by itself in a workspace of its own.
Result<LoneKernel> buildCandidate(Workspace &workspace, const Site &site, const Config &config);

/// Tries kernels in their place in a model, on the values that the launches before them leave.
class KernelTrials {
public:
  KernelTrials(std::shared_ptr<Rig> rig, ModuleOp fused, std::string precision);

  /// Runs the model, which was packaged from `fused` without configs. Comes before any build.
  Result<> load(const Package &package, const NamedTensors &inputs, uint64_t seed);

  /// Gives each float input that `given` lacks new values.
  Result<> redraw(const NamedTensors &given, const std::function<double()> &draw);

  /// Any thread may call these. Without `built` it is the model's own kernel.
  Result<std::shared_ptr<Contender>> build(const Site &site, const Config &config);
  std::shared_ptr<Contender> contenderFor(const Site &site, std::optional<LoneKernel> built);

  /// Its first launch, unless it does not run on these inputs.
  std::optional<size_t> launchOf(const Site &site) const;
  /// Of all that the site's kernel is given to read.
  Result<std::string> digestOfOperands(const Site &site);

  /// Whether a check also demands what our skeletons give by design: the same bits from a second
  /// run, and no write past the exchange.
  bool isWary = false;

private:
  class Kernel;

  /// Leaves memory as launch `index` finds it.
  Result<> advanceTo(size_t index);
  /// The launch of `op` that comes first from `start` on.
  std::optional<size_t> launchOf(Operation *op, size_t start = 0) const;

  std::shared_ptr<Rig> rig;
  std::string precision;
  std::vector<Operation *> kernels;
  std::unique_ptr<Session> session;
  DeviceTensors tensors;
  DeviceHandle faultFlag;
  Launches launches;
  /// For each launch.
  std::vector<Operation *> ops;
  /// How many launches' effects memory holds; more than there are if it is spoilt.
  size_t position = SIZE_MAX;
};

} // namespace rx
