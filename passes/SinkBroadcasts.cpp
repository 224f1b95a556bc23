#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_SINKBROADCASTSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// f(broadcast(x), broadcast(y)) => broadcast(f(x, y)), along the axes where all operands repeat.
/// Bit-exact: f sees the same values.
void sinkBroadcast(Operation *op) {
  Value result = op->getResult(0);
  TensorBuilder builder(op);
  Shape shape, kept;
  Indices first;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(result))) {
    bool repeats =
        llvm::all_of(op->getOperands(), [&](Value operand) { return repeatsAlong(operand, axis); });
    first.push_back(repeats ? builder.getAffineConstantExpr(0) : builder.dim(std::ssize(shape)));
    if (!repeats) {
      shape.push_back(extent);
      kept.push_back(static_cast<int64_t>(axis));
    }
  }
  if (countOf(shape) >= countOf(result))
    return;
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return builder.view(operand, shape, first); });
  result.replaceAllUsesWith(
      builder.broadcast(builder.reapply(op, operands), shapeOf(result), kept));
  op->erase();
}

struct SinkBroadcasts : impl::SinkBroadcastsPassBase<SinkBroadcasts> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (isElementwise(op))
        sinkBroadcast(op);
    });
    composeViews(getOperation());
  }
};

} // namespace
} // namespace rx
