// tanh(softplus(x)) => g / (g + 2), where g = e (e + 2) and e = exp(min(x, 20))
//
// Holds in 32 bits or more, where g cannot overflow. Past 20 both sides are 1, even in float64, so
// softplus may also give way to x above a threshold of 20 or more, as PyTorch's does.
// Pays always: one exponential replaces three elementary functions.

#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

namespace rx {
#define GEN_PASS_DEF_SHORTENMISHPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr double kSaturated = 20;

/// NaN unless `value` is one float throughout.
double numberIn(Value value) {
  auto constant = dyn_cast_or_null<FloatAttr>(splatOf(value));
  return constant ? constant.getValueAsDouble() : NAN;
}

/// The x of `Outer(Inner...(x))`, or null.
template <class Outer, class... Inner>
Value beneath(Value value) {
  auto op = value.getDefiningOp<Outer>();
  if constexpr (sizeof...(Inner) > 0)
    return op ? beneath<Inner...>(op.getOperand()) : nullptr;
  else
    return op ? op.getOperand() : Value();
}

/// The x of max(x, 0) + log1p(exp(-|x|)), or null.
Value matchSoftplus(Value value) {
  auto sum = value.getDefiningOp<arith::AddFOp>();
  auto relu = sum ? sum.getLhs().getDefiningOp<arith::MaximumFOp>() : nullptr;
  if (!relu || numberIn(relu.getRhs()) != 0)
    return nullptr;
  Value x = beneath<math::Log1pOp, math::ExpOp, arith::NegFOp, math::AbsFOp>(sum.getRhs());
  return x == relu.getLhs() ? x : nullptr;
}

/// The x of `x > threshold ? x : softplus(x)`, or null.
Value matchGuardedSoftplus(arith::SelectOp choice) {
  Value x = choice.getTrueValue();
  auto test = choice.getCondition().getDefiningOp<arith::CmpFOp>();
  bool isGuard = test && test.getPredicate() == arith::CmpFPredicate::OGT && test.getLhs() == x &&
                 numberIn(test.getRhs()) >= kSaturated;
  return isGuard && matchSoftplus(choice.getFalseValue()) == x ? x : nullptr;
}

void shorten(math::TanhOp op) {
  auto choice = op.getOperand().getDefiningOp<arith::SelectOp>();
  Value x = choice ? matchGuardedSoftplus(choice) : matchSoftplus(op.getOperand());
  if (!x || elementOf(x).getIntOrFloatBitWidth() < 32)
    return;
  TensorBuilder b(op);
  Value e = b.make<math::ExpOp>(b.make<arith::MinimumFOp>(x, b.splatLike(x, kSaturated)));
  Value two = b.splatLike(x, 2);
  Value g = b.make<arith::MulFOp>(e, b.make<arith::AddFOp>(e, two));
  op.replaceAllUsesWith(b.make<arith::DivFOp>(g, b.make<arith::AddFOp>(g, two)));
}

struct ShortenMish : impl::ShortenMishPassBase<ShortenMish> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<math::TanhOp>(), shorten);
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation().getBody());
  }
};

} // namespace
} // namespace rx
