#include "rx/Analysis/Uses.h"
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

/// Whether `product` uses each stored element of `data` once, so that memory bounds its time.
bool streams(ContractOp product, Value data) {
  return countOf(product.getLabelExtents()) == countOf(data) &&
         countOf(data) <= countOf(beneathViews(data));
}

/// What law 1 leaves of a summed product: data times a vector of summed weights, and its shifts and
/// scales. Each term is as large as a whole sum, so fp32 would lose more than the model's own
/// order.
DenseSet<Value> findMovedSums(func::FuncOp function, const WeightOnly &weightOnly) {
  DenseSet<Value> summedWeights, moved;
  auto isSummed = [&](Value operand) { return summedWeights.contains(operand); };
  for (Operation &op : function.getOps()) {
    if (op.getNumResults() != 1)
      continue;
    Value result = op.getResult(0);
    auto isMoved = [&](Value operand) {
      return moved.contains(operand) && countOf(result) <= countOf(operand);
    };
    auto isMovedOrFixed = [&](Value operand) {
      return isMoved(operand) || weightOnly.contains(operand) || splatOf(operand);
    };
    if (weightOnly.contains(result)) {
      if ((isa<ReduceOp>(op) && rounds(&op)) || llvm::any_of(op.getOperands(), isSummed))
        summedWeights.insert(result);
    } else if (auto product = dyn_cast<ContractOp>(op)) {
      if ((isSummed(product.getRhs()) && streams(product, product.getLhs())) ||
          (isSummed(product.getLhs()) && streams(product, product.getRhs())))
        moved.insert(result);
    } else if ((rounds(&op) || isa<ViewOp, arith::NegFOp>(op)) &&
               llvm::any_of(op.getOperands(), isMoved) &&
               llvm::all_of(op.getOperands(), isMovedOrFixed)) {
      moved.insert(result);
    }
  }
  return moved;
}

void widen(func::FuncOp function) {
  WeightOnly weightOnly(function);
  DenseSet<Value> movedSums = findMovedSums(function, weightOnly);
  Type f64 = Float64Type::get(function.getContext());
  DenseMap<Value, Value> wideOf;
  for (Operation &op : llvm::make_early_inc_range(function.getOps())) {
    if (op.getNumResults() != 1 || !elementOf(op.getResult(0)).isF32() ||
        !(weightOnly.mayKeep(op.getResult(0)) || movedSums.contains(op.getResult(0))))
      continue;
    bool carriesWide =
        isa<ViewOp, ConcatOp, arith::NegFOp>(op) &&
        llvm::any_of(op.getOperands(), [&](Value operand) { return wideOf.contains(operand); });
    // Only a matmul can apply a mask, and there is none in fp64.
    if ((!rounds(&op) && !carriesWide) || op.hasAttr(kMaskAttr))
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
