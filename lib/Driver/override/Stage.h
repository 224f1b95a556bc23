#pragma once

#include "../Machine.h"
#include "../tune/KernelTrials.h"
#include "rx/Driver/OverrideCommands.h"

namespace rx {

/// For a trial of a hand-written kernel: the supervisor takes one without a config for ours.
inline const Config kProposedConfig = {{"final", 1}};

/// A model's kernels as a compile would make them, and the machine on which to try others.
class Stage {
public:
  static Result<std::unique_ptr<Stage>> create(const StageOptions &options);
  /// First limits the memory of this process, and of the compilers that it will start.
  static Result<std::unique_ptr<Stage>> createWithin(ProposalLimits limits,
                                                     const StageOptions &options);

  Result<const Site *> siteNamed(const std::string &name) const;

  /// The site's generated kernel, or else the hand-written `text`. Any thread may call it.
  Result<LoneKernel> build(const Site &site, std::optional<std::string_view> text = {}) const;
  /// What the tuning records choose for it.
  Config configOf(const Site &site) const;

  /// Runs the model, which gives `rig` and `trials`. The emulator also gets the library `guest`.
  Result<> load(const Path *guest = nullptr);

  const StageOptions &options;
  Machine machine;
  PipelineOptions pipeline;
  NamedTensors inputs;

private:
  explicit Stage(const StageOptions &options) : options(options) {}

  std::shared_ptr<Workspace> workspace = Workspace::create();
  OwningOpRef<ModuleOp> imported, fused;
  std::vector<Record> records;

public:
  std::vector<Site> sites;
  std::shared_ptr<Rig> rig;
  std::optional<KernelTrials> trials;
};

} // namespace rx
