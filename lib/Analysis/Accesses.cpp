#include "rx/Analysis/Accesses.h"

#include "rx/Analysis/Relayout.h"
#include "rx/IR/Builder.h"
#include "rx/IR/Overlay.h"

namespace rx {

bool isAnchor(Operation *op) {
  return isa<MatmulOp, RepairOp, AnchorOpInterface>(op) || op->hasAttr(kPlaceAttr);
}

AffineMap placeOfStored(OpResult result) {
  ArrayAttr places = cast<KernelOp>(result.getOwner()).getPlaces();
  AffineMap place = cast<AffineMapAttr>(places[result.getResultNumber()]).getValue();
  ViewOp part = partOf(result);
  return part ? part.getMap().replaceDimsAndSymbols(place.getResults(), {}, place.getNumDims(), 0)
              : place;
}

static AffineExpr offsetIn(Value buffer, const Indices &indices, IndexSimplifier &simplifier) {
  return simplifier.simplify(linearize(buffer.getContext(), indices, shapeOf(buffer)));
}

SmallVector<Access> collectAccesses(Value value, const Indices &indices,
                                    IndexSimplifier &simplifier) {
  AffineExpr zero = getAffineConstantExpr(0, value.getContext());
  SmallVector<Access> accesses;
  SmallVector<std::pair<Value, Indices>> pending = {{value, indices}};
  DenseSet<Value> seen;
  while (!pending.empty()) {
    auto [next, at] = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (!op) {
      accesses.push_back({cast<BlockArgument>(next), offsetIn(next, at, simplifier)});
      continue;
    }
    if (isAnchor(op) || !seen.insert(next).second)
      continue;
    if (auto view = dyn_cast<ViewOp>(op))
      at = simplifier.apply(view.getMap(), at);
    if (auto reduce = dyn_cast<ReduceOp>(op))
      at = reducedElement(reduce, at, zero);
    for (Value operand : op->getOperands()) {
      pending.push_back({operand, at});
      pending.back().second.resize(rankOf(operand), zero);
    }
  }
  return accesses;
}

AffineExpr firstOfVector(AffineExpr offset, AffineExpr lane, int64_t width,
                         IndexSimplifier &simplifier) {
  AffineExpr first = simplifier.simplify(offset - lane);
  bool varies = first.isFunctionOfDim(cast<AffineDimExpr>(lane).getPosition());
  return varies || simplifier.simplify(first % width) != 0 ? AffineExpr() : first;
}

Indices guardOfVector(ArrayRef<AffineExpr> guard, AffineExpr lane, int64_t width,
                      IndexSimplifier &simplifier) {
  unsigned position = cast<AffineDimExpr>(lane).getPosition();
  Indices conditions = simplifier.simplifyGuard(guard);
  for (AffineExpr &condition : conditions) {
    if (!condition.isFunctionOfDim(position))
      continue;
    // Dividing keeps the sign.
    if (AffineExpr coarse = simplifier.simplify(condition.floorDiv(width));
        !coarse.isFunctionOfDim(position))
      condition = coarse;
  }
  return conditions;
}

} // namespace rx
