#include "rx/Analysis/HiddenSums.h"

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/Analysis/Relayout.h"
#include "rx/IR/Ranged.h"

namespace rx {

/// Bounds the search, which keeps the passes linear.
constexpr int kMaxSteps = 32;

/// Conditions over the axes of `value`. Where one fails, the only view that it leads to, through
/// elementwise work and relayouts, has its fill instead.
static Indices guardAfter(Value value) {
  IndexSimplifier simplifier(value.getContext(), shapeOf(value));
  Indices at(AffineMap::getMultiDimIdentityMap(rankOf(value), value.getContext()).getResults());
  for (int step = 0; step < kMaxSteps && value.hasOneUse(); ++step) {
    Operation *user = *value.user_begin();
    auto view = dyn_cast<ViewOp>(user);
    std::optional<AffineMap> inverse = view ? invertMaskedRelayout(view) : std::nullopt;
    if (inverse)
      at = simplifier.apply(*inverse, at);
    else if (!isElementwise(user))
      break;
    if (view && view.getGuard())
      return simplifier.simplifyGuard(simplifier.apply(*view.getGuard(), at));
    value = user->getResult(0);
  }
  return {};
}

Value sumsOf(KernelOp kernel) {
  if (auto repairs = kernel.getBody()->getOps<RepairOp>(); !repairs.empty())
    return *repairs.begin();
  return *kernel.getBody()->getOps<MatmulOp>().begin();
}

Edge edgeOf(KernelOp kernel) {
  // Tiles would count through the live points, and not through rows and columns.
  if (kernel->hasAttr(kLiveAttr))
    return {};
  for (AffineExpr condition : guardAfter(sumsOf(kernel))) {
    LinearForm form = LinearForm::of(condition);
    Edge edge{form.factorOf(getAffineDimExpr(1, kernel.getContext())),
              form.factorOf(getAffineDimExpr(2, kernel.getContext())), form.constant};
    if (form.terms.size() == 2 && edge.perRow != 0 && edge.perColumn != 0)
      return edge;
  }
  return {};
}

} // namespace rx
