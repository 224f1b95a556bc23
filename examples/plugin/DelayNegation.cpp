// A rewrite that rocm-opt loads as a plugin.

#include "rx/IR/Ops.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace rx;

namespace {

/// max(-x) => -min(x)
/// Exact, since negation reverses the order and rounds nothing.
/// Pays when nothing else reads -x: fewer elements are negated.
struct NegateAfterMax : OpRewritePattern<ReduceOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(ReduceOp max, PatternRewriter &rewriter) const override {
    auto negation = max.getSource().getDefiningOp<arith::NegFOp>();
    if (!negation || max.getKind() != Combiner::Max)
      return rewriter.notifyMatchFailure(max, "not the max of a negation");
    if (!negation->hasOneUse())
      return rewriter.notifyMatchFailure(max, "the negation is needed anyway");
    Value min = ReduceOp::create(rewriter, max.getLoc(), max.getType(), Combiner::Min,
                                 negation.getOperand(), max.getAxes());
    rewriter.replaceOpWithNewOp<arith::NegFOp>(max, min);
    return success();
  }
};

struct DelayNegation : PassWrapper<DelayNegation, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DelayNegation)

  StringRef getArgument() const override { return "delay-negation"; }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<NegateAfterMax>(&getContext());
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "DelayNegation", "1", [] { PassRegistration<DelayNegation>(); }};
}
