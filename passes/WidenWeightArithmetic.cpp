#include "rx/Analysis/WeightOnly.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_WIDENWEIGHTARITHMETICPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// Ops that round, and that every target can do in float64.
bool rounds(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getKind() == Combiner::Add || reduce.getKind() == Combiner::Mul;
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, math::SqrtOp,
             math::RsqrtOp, ContractOp>(op);
}

void widen(func::FuncOp function) {
  WeightOnly weightOnly(function);
  Type f64 = Float64Type::get(function.getContext());
  DenseMap<Value, Value> wideOf;
  for (Operation &op : llvm::make_early_inc_range(function.getOps())) {
    if (op.getNumResults() != 1 || !weightOnly.mayKeep(op.getResult(0)) ||
        !elementOf(op.getResult(0)).isF32())
      continue;
    bool carriesWide =
        isa<ViewOp, ConcatOp, arith::NegFOp>(op) &&
        llvm::any_of(op.getOperands(), [&](Value operand) { return wideOf.contains(operand); });
    if (!rounds(&op) && !carriesWide)
      continue;

    TensorBuilder builder(&op);
    auto operands = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
      Value wide = wideOf.lookup(operand);
      return wide ? wide : builder.convertFloat(operand, f64);
    });
    Operation *twin = builder.clone(op);
    twin->setOperands(operands);
    Value narrow = op.getResult(0), wide = twin->getResult(0);
    wide.setType(typeOf(narrow).clone(f64));
    if (auto view = dyn_cast<ViewOp>(twin); view && view.getFill())
      view.setFillAttr(builder.scalar(f64, cast<FloatAttr>(*view.getFill()).getValueAsDouble()));
    // A narrow view stays a view of the rounded value, so that nothing expands.
    if (!isa<ViewOp>(op)) {
      narrow = builder.convertFloat(wide, elementOf(narrow));
      op.getResult(0).replaceAllUsesWith(narrow);
    }
    wideOf[narrow] = wide;
  }
}

struct WidenWeightArithmetic : impl::WidenWeightArithmeticPassBase<WidenWeightArithmetic> {
  void runOnOperation() override {
    getOperation().walk(widen);
    composeViews(getOperation());
  }
};

} // namespace
} // namespace rx
