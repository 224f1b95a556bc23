#include "rx/Passes/Pipeline.h"
#include "rx/Passes/Algebra.h"
#include "rx/Passes/Passes.h"

#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

namespace rx {
namespace {

#define GEN_PASS_REGISTRATION
#include "rx/Passes/Algebra.h.inc"

struct AlgebraOptions : PassPipelineOptions<AlgebraOptions> {
  Option<bool> force{*this, "force", llvm::cl::desc("Take every legal rewrite")};
};

/// The laws expect composed views and no dead users, and find siblings by identity.
void addCleanup(OpPassManager &passes) {
  passes.addPass(createComposeViewsPass());
  passes.addPass(createCSEPass());
}

} // namespace

void buildAlgebraPipeline(OpPassManager &passes, bool force, std::unique_ptr<Pass> beforeMasks) {
  addCleanup(passes);
  passes.addPass(createSinkBroadcastsPass());
  passes.addPass(createDropUnitReductionsPass());
  passes.addPass(createApplyRangesPass());
  addCleanup(passes);
  // A scale that varies along a sum must be in the weights before the sum can follow it there.
  passes.addPass(createFoldIntoWeightsPass({force}));
  passes.addPass(createMoveSumsPass({force}));
  addCleanup(passes);
  passes.addPass(createReassociatePass({force}));
  passes.addPass(createFoldIntoWeightsPass({force}));
  passes.addPass(createDelayMonotonePass({force}));
  passes.addPass(createGatherAffinePass({force}));
  addCleanup(passes);
  passes.addPass(createDropUnreadPass({force}));
  addCleanup(passes);
  // What is left of a contraction may be cheaper in the other order.
  passes.addPass(createReassociatePass({force}));
  addCleanup(passes);
  if (beforeMasks)
    passes.addPass(std::move(beforeMasks));
  passes.addPass(createShrinkMaskedPass({force}));
  passes.addPass(createMergeSiblingsPass({force}));
  passes.addPass(createCanonicalizerPass());
  addCleanup(passes);
}

void registerAlgebraPasses() {
  registerLawPasses();
  PassPipelineRegistration<AlgebraOptions>(
      "rx-algebra", "Apply all algebraic laws",
      [](OpPassManager &passes, const AlgebraOptions &options) {
        buildAlgebraPipeline(passes, options.force);
      });
}

} // namespace rx
