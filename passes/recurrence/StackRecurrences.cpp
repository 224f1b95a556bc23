#include "Teams.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

namespace rx {
#define GEN_PASS_DEF_STACKRECURRENCESPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// `lower[0, t, b, last layer, k]` times `matrix[0, g, u, k]`, summed over `k`.
struct Projection {
  RecurrenceOp lower;
  Value matrix;
};

std::optional<Projection> matchProjection(Value projected) {
  auto contract = projected.getDefiningOp<ContractOp>();
  if (!contract || contract.getLhsLabels() != ArrayRef<int64_t>{0, 1, 5} ||
      contract.getRhsLabels() != ArrayRef<int64_t>{2, 3, 4, 5})
    return std::nullopt;
  auto view = contract.getLhs().getDefiningOp<ViewOp>();
  auto lower = view ? view.getSource().getDefiningOp<RecurrenceOp>() : nullptr;
  if (!lower || view.getGuard() ||
      shapeOf(view) != ArrayRef{lower.getSteps(), lower.getRows(), lower.getUnits()})
    return std::nullopt;
  TensorBuilder b(view);
  IndexSimplifier simplifier(b.getContext(), shapeOf(view));
  Indices top = {b.getAffineConstantExpr(0), b.dim(0), b.dim(1),
                 b.getAffineConstantExpr(lower.getLayers() - 1), b.dim(2)};
  if (simplifier.simplify(view.getMap().getResults()) != simplifier.simplify(top))
    return std::nullopt;
  return Projection{lower, contract.getRhs()};
}

bool dependsOn(ValueRange values, Operation *source) {
  SetVector<Value> needed(llvm::from_range, values);
  for (size_t next = 0; next < needed.size(); ++next) {
    Operation *op = needed[next].getDefiningOp();
    if (op == source)
      return true;
    if (op && source->isBeforeInBlock(op))
      needed.insert_range(op->getOperands());
  }
  return false;
}

bool canStack(Projection projection, RecurrenceOp upper) {
  RecurrenceOp lower = projection.lower;
  auto shapesAgree = [](Value a, Value b) {
    return shapeOf(a).take_front(2) == shapeOf(b).take_front(2) && shapeOf(a)[3] == shapeOf(b)[3];
  };
  return upper.getLayers() == 1 && (lower.getLayers() == 1 || lower.getFeed()) &&
         upper.getReversed() + lower.getReversed() == 0 && upper.getGates() == lower.getGates() &&
         llvm::all_of_zip(lower.getInputs(), upper.getInputs(), shapesAgree) &&
         OperationEquivalence::isRegionEquivalentTo(&lower.getCell(), &upper.getCell(),
                                                    OperationEquivalence::IgnoreLocations) &&
         !dependsOn(upper->getOperands().drop_front(), lower) &&
         !dependsOn(projection.matrix, lower);
}

/// Whether stacking pays, given that a launch of stacked layers has a division at all.
bool pays(RecurrenceOp lower, RecurrenceOp upper, bool force) {
  const Target &target = targetOf(upper);
  RecurrenceSizes sizes = RecurrenceSizes::of(lower);
  ++sizes.layers;
  sizes.isStacked = true;
  std::optional<Teams> stacked = chooseTeams(sizes, target);
  if (!stacked || force)
    return stacked.has_value();
  double apart = secondsOfMatmul(upper.getFlops() / 2, target);
  for (RecurrenceOp op : {lower, upper})
    apart += chooseTeams(RecurrenceSizes::of(op), target)->seconds;
  return stacked->seconds < apart;
}

/// The layers of `lower`, which may be null or have one for `layers`, followed by those of `upper`.
Value joinLayers(TensorBuilder &b, Value lower, int64_t layers, Value upper, int64_t axis) {
  if (!lower)
    return upper;
  Shape shape(shapeOf(lower));
  SmallVector<Value> parts = {lower};
  if (auto concat = lower.getDefiningOp<ConcatOp>();
      concat && concat.getAxisAttr().getInt() == axis)
    parts = concat.getSources();
  if (std::exchange(shape[axis], layers + 1) != layers)
    parts.assign(layers, lower);
  parts.push_back(upper);
  return b.make<ConcatOp>(typeOf(lower).clone(shape), parts, axis);
}

/// recurrence(recurrence(x) . matrix) => one recurrence with one more layer
/// Holds when the cells are equal, both run forward, and nothing but the projection leads from the
/// lower to the upper. Only the order of the projection's sums changes.
void stack(Projection projection, RecurrenceOp upper) {
  RecurrenceOp lower = projection.lower;
  int64_t layers = lower.getLayers();
  TensorBuilder b(upper);
  b.setLoc(b.getFusedLoc({lower.getLoc(), upper.getLoc()}));
  auto joinAll = [&](ValueRange below, ValueRange above, int64_t axis) {
    SmallVector<Value> joined;
    for (auto [first, second] : llvm::zip_equal(below, above))
      joined.push_back(joinLayers(b, first, layers, second, axis));
    return joined;
  };
  Value weights = joinLayers(b, lower.getWeights(), layers, upper.getWeights(), 0);
  Value feed = joinLayers(b, lower.getFeed(), layers - 1, projection.matrix, 0);
  SmallVector<Value> inputs = joinAll(lower.getInputs(), upper.getInputs(), 2);
  SmallVector<Value> initial = joinAll(lower.getInitial(), upper.getInitial(), 1);
  auto both = RecurrenceOp::create(b, lower.getProjected(), weights, feed, inputs, initial, 0);
  both.getCell().takeBody(upper.getCell());

  Indices at = b.dims(5);
  lower.replaceAllUsesWith(b.view(both, shapeOf(lower), at));
  at[3] = b.getAffineConstantExpr(layers);
  upper.replaceAllUsesWith(b.view(both, shapeOf(upper), at));
  lower.erase();
  upper.erase();
  sortTopologically(both->getBlock());
}

struct StackRecurrences : impl::StackRecurrencesPassBase<StackRecurrences> {
  using StackRecurrencesPassBase::StackRecurrencesPassBase;

  void runOnOperation() override {
    for (RecurrenceOp upper : llvm::to_vector(getOperation().getOps<RecurrenceOp>())) {
      std::optional<Projection> projection = matchProjection(upper.getProjected());
      if (!projection || !canStack(*projection, upper) || !pays(projection->lower, upper, force))
        continue;
      stack(*projection, upper);
      composeViews(getOperation());
    }
  }
};

} // namespace
} // namespace rx
