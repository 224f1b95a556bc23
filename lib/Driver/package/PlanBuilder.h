#pragma once

#include "PackageBuilder.h"
#include "rx/Emit/EmitHip.h"

namespace rx {

/// Describes one target's scheduled IR in the runtime's terms.
class PlanBuilder {
public:
  /// `emitted` has the kernels of every bucket, from `joinKernels`.
  PlanBuilder(PackageBuilder &shared, const EmittedModule &emitted)
      : shared(shared), emitted(emitted) {}

  /// Adds the weights that it reads to the package. What an earlier bucket prepares is not prepared
  /// again.
  Result<> addBucket(Workspace &workspace, ModuleOp scheduled);

  Plan plan;

private:
  class BucketBuilder;

  PackageBuilder &shared;
  const EmittedModule &emitted;
  /// Numbers the contents of the prepare routine's buffers, by how they are made.
  std::map<std::vector<int64_t>, int64_t> contentsByRecipe;
  std::map<int64_t, int64_t> preparedByContents;
};

} // namespace rx
