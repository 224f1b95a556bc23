// The first position of the largest x => the low half of the largest (x, -position)
//
// Holds where x and its position fit 32 bits each. Zeros of both signs are equal, and all NaN are
// equal and beat every number, as in the form that the importer gives ArgMax and ArgMin.
// Pays on rows too long for registers, as one sweep does the work of two.

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_LOCATEBYKEYPASS
#include "rx/Passes/Passes.h.inc"

namespace {

using Predicate = arith::CmpFPredicate;

constexpr int64_t kLongestPlainRow = 128, kLowHalf = 0xffffffff, kFirstNan = 0x7f800001;

/// The largest or least x, if `found` is `x == that || isnan(x)` over the axes of `op`.
ReduceOp matchExtreme(Value found, ReduceOp op) {
  auto either = found.getDefiningOp<arith::OrIOp>();
  auto equal = either ? either.getLhs().getDefiningOp<arith::CmpFOp>() : nullptr;
  auto isNan = either ? either.getRhs().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!equal || !isNan || equal.getPredicate() != Predicate::OEQ ||
      isNan.getPredicate() != Predicate::UNO ||
      !llvm::all_equal({equal.getLhs(), isNan.getLhs(), isNan.getRhs()}))
    return nullptr;
  auto spread = equal.getRhs().getDefiningOp<ViewOp>();
  auto best = spread ? spread.getSource().getDefiningOp<ReduceOp>() : nullptr;
  if (!best || (best.getKind() != Combiner::Max && best.getKind() != Combiner::Min) ||
      best.getSource() != equal.getLhs() || best.getAxes() != op.getAxes() || spread.getGuard())
    return nullptr;
  Indices rows = TensorBuilder(op).dims(rankOf(found));
  for (int64_t axis : llvm::reverse(op.getAxes()))
    rows.erase(rows.begin() + axis);
  IndexSimplifier simplifier(op.getContext(), shapeOf(found));
  return simplifier.simplify(rows) == simplifier.simplify(spread.getMap().getResults()) ? best
                                                                                        : nullptr;
}

bool fitsLowHalf(Value positions) {
  auto view = positions.getDefiningOp<ViewOp>();
  return view && !view.getGuard() && view.getSource().getDefiningOp<IotaOp>() &&
         countOf(view.getSource()) <= kLowHalf;
}

/// Integers that are larger for an `x` that is better by `kind`.
Value rank(TensorBuilder &b, Value x, Combiner kind) {
  x = b.convertFloat(x, b.getF32Type());
  Value size = b.make<arith::BitcastOp>(typeOf(x).clone(b.getI32Type()), b.make<math::AbsFOp>(x));
  size = b.make<arith::MinSIOp>(size, b.splatLike(size, kFirstNan));
  Value isWorse = b.make<arith::CmpFOp>(kind == Combiner::Max ? Predicate::OLT : Predicate::OGT, x,
                                        b.splatLike(x, 0));
  return b.make<arith::SelectOp>(isWorse, b.make<arith::SubIOp>(b.splatLike(size, 0), size), size);
}

void locateByKey(ReduceOp op) {
  auto select = op.getSource().getDefiningOp<arith::SelectOp>();
  bool isFirst = op.getKind() == Combiner::Min;
  if (!select || (!isFirst && op.getKind() != Combiner::Max) ||
      op.getReducedCount() <= kLongestPlainRow || !fitsLowHalf(select.getTrueValue()) ||
      splatOf(select.getFalseValue()) != identityOf(op.getKind(), elementOf(op)))
    return;
  ReduceOp best = matchExtreme(select.getCondition(), op);
  if (!best || elementOf(best).isF64())
    return;

  TensorBuilder b(op);
  auto orient = [&](Value position) {
    return isFirst ? b.make<arith::SubIOp>(b.splatLike(position, kLowHalf), position) : position;
  };
  Value high = b.make<arith::ExtSIOp>(select.getType(), rank(b, best.getSource(), best.getKind()));
  Value key = b.make<arith::OrIOp>(b.make<arith::ShLIOp>(high, b.splatLike(high, 32)),
                                   orient(select.getTrueValue()));
  Value winner = b.reduce(Combiner::Max, key, op.getAxes());
  op.replaceAllUsesWith(orient(b.make<arith::AndIOp>(winner, b.splatLike(winner, kLowHalf))));
}

struct LocateByKey : impl::LocateByKeyPassBase<LocateByKey> {
  void runOnOperation() override {
    getOperation().walk(locateByKey);
    composeViews(getOperation());
  }
};

} // namespace
} // namespace rx
