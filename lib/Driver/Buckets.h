// Passes need fixed shapes. So the ranges of a model's sizes are cut into buckets, each of which is
// imported and compiled on its own.
#pragma once

#include "BucketPolicy.h"
#include "Workspace.h"
#include "rx/IR/Ranged.h"

namespace rx {

/// A module in a context of its own, so that one thread may work on it while others work on theirs.
struct ImportedModule {
  std::shared_ptr<Workspace> workspace;
  OwningOpRef<ModuleOp> module;
  SizeRanges ranges;
};

struct ImportedModel {
  /// For all sizes at once, which gives the ports their shapes.
  std::shared_ptr<ImportedModule> whole;
  /// The first that holds a run's sizes serves it. They may include `whole`.
  std::vector<std::shared_ptr<ImportedModule>> buckets;
};

/// The dimensions of `options` that have more than one size.
SizeRanges rangesOf(const ModelOptions &options);

/// `samples` are as in `ImportOptions`, and count only if no dimension has a range.
Result<ImportedModel> importInBuckets(const OnnxFile &file, const ModelOptions &options,
                                      const NamedTensors &samples = {});

} // namespace rx
