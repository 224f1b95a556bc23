#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// What a session works out once about a bucket of a validated package.
struct LoadedBucket {
  LoadedBucket(const Package &package, const Bucket &bucket);

  const Bucket *plan;
  /// The package's, with the ranges that they have here.
  std::vector<Dimension> dimensions;
  int64_t arenaBytes;
  /// The main routine's steps. Those that only read sizes at its end are left for the next wait.
  std::span<const Step> queuedSteps, finalReads;
  bool suitsGraph, readsSizes;
  /// Two runs on the same buffers make the same launches if these have the same values.
  std::vector<SizeExpr> launchSizes;
};

} // namespace rx
