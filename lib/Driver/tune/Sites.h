#pragma once

#include "rx/IR/Ops.h"
#include "rx/Passes/Pipeline.h"
#include "rx/Tune/Trial.h"

namespace rx {

/// Equal kernels, or equal contractions, which are tuned as one.
struct Site {
  /// Its site, name, family and sizes.
  Record record;
  /// A module whose `@main` does this alone. The site is its digest.
  std::string standalone;
  std::vector<Operation *> ops;
};

/// The contractions that run on every call, after the rewrite stage. Each stands with the views
/// that it reads and the work that could fuse after it. Weights there have no bytes.
std::vector<Site> contractionSites(ModuleOp rewritten, Precision precision);

/// The kernels that run on every call, after the fusion stage, in the order of the launch plan.
std::vector<Operation *> kernelsPerCall(ModuleOp fused);
std::vector<Site> kernelSites(ModuleOp fused);

std::vector<Candidate> spaceOf(const Site &site, const PipelineOptions &options);

std::string shortDigestOf(std::string_view text);
std::string digestOfModule(ModuleOp module);

/// The first kernel or contraction of a module, such as a site's own.
Operation *subjectOf(ModuleOp standalone);

} // namespace rx
