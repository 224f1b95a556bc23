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

  /// Any thread may call it.
  Result<std::shared_ptr<Contender>> build(const Site &site, const Config &config);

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
