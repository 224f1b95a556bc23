#include "rx/Analysis/Narrow.h"

namespace rx {

/// Fewer elements cost nothing to keep, however wide.
constexpr int64_t kMostSmallElements = 8192;

Value factorBeneath(Value operand) {
  while (auto view = operand.getDefiningOp<ViewOp>()) {
    if (view.getGuard() && view.getFillAttr() != Builder(view).getZeroAttr(elementOf(view)))
      return {};
    operand = view.getSource();
  }
  Operation *op = operand.getDefiningOp();
  bool isFactor = isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(op) && op->hasAttr(kFactorAttr);
  return isFactor ? op->getOperand(0) : Value();
}

Type factorTypeOf(Value operand) {
  Value narrow = factorBeneath(operand);
  return narrow ? elementOf(narrow) : Type();
}

Value narrowFactor(TensorBuilder &builder, Value operand) {
  auto view = operand.getDefiningOp<ViewOp>();
  if (!view)
    return operand.getDefiningOp()->getOperand(0);
  return builder.view(narrowFactor(builder, view.getSource()), shapeOf(view),
                      view.getMap().getResults(),
                      view.getGuard() ? view.getGuard()->getResults() : ArrayRef<AffineExpr>());
}

WidenedWeights::Footprint WidenedWeights::footprintOf(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Footprint footprint = derive(value);
  return known[value] = footprint;
}

WidenedWeights::Footprint WidenedWeights::derive(Value value) {
  Operation *op = value.getDefiningOp();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!op || !type || !type.hasStaticShape())
    return {.dependsOnInputs = true};
  Footprint largest;
  for (Value operand : op->getOperands()) {
    Footprint footprint = footprintOf(operand);
    if (footprint.dependsOnInputs)
      return footprint;
    largest = footprint.bytes > largest.bytes ? footprint : largest;
  }
  if (largest.bytes == 0 && !isa<WeightOp, PreparedOp>(op))
    return {};
  unsigned bits = type.getElementTypeBitWidth();
  int64_t bytes = bytesOf(value);
  if (isa<ViewOp>(op)) {
    largest.bytes = std::min(largest.bytes, bytes);
    return largest;
  }
  // Padding alone does not widen.
  bool grows = (isa<MaterializeOp>(op) ? largest.isWidened : isElementwise(op)) &&
               largest.isNarrow && countOf(value) > kMostSmallElements &&
               2 * bytes > 3 * largest.bytes;
  if (grows || (largest.isWidened && bits == 1))
    return {largest.bytes, /*isNarrow=*/true, /*isWidened=*/true};
  return {bytes, /*isNarrow=*/bits == 8 || bits == 16};
}

} // namespace rx
