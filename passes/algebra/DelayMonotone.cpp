// Law 3: monotone functions commute with max and min.
//
//   max(f(x)) => f(max(x)) if f rises        max(f(x)) => f(min(x)) if f falls
//
// Holds when the other operand of f is fixed along the reduction, the sign of a scale is known,
// and f gives NaN for NaN alone. A padded window must hold at least one element.
// Nothing else may read f(x): ArgMax looks for the extreme among those very bits, and later laws
// could round a second copy of f differently.
// Pays because f runs on fewer elements.

#include "Graph.h"

#include "rx/Passes/Algebra.h"

#include "mlir/IR/Matchers.h"

namespace rx {
#define GEN_PASS_DEF_DELAYMONOTONEPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

constexpr size_t kMaxLength = 32;

enum class Slope : uint8_t { Unknown, Rises, Falls };

Slope slopeOfSign(Range range) {
  if (!range.isFinite())
    return Slope::Unknown;
  return range.min > 0 ? Slope::Rises : range.max < 0 ? Slope::Falls : Slope::Unknown;
}

/// How the result of `op` follows its operand `index`.
Slope slopeOf(Graph &graph, Operation *op, unsigned index) {
  auto range = [&](unsigned operand) { return graph.ranges.of(op->getOperand(operand)); };
  if (isa<math::ExpOp, math::TanhOp, math::ErfOp, math::FloorOp, math::CeilOp, arith::MaximumFOp,
          arith::MinimumFOp>(op))
    return Slope::Rises;
  if (isa<arith::NegFOp>(op))
    return Slope::Falls;
  if (isa<math::SqrtOp, math::LogOp, math::Log1pOp>(op) && range(0).min >= 0)
    return Slope::Rises;
  if (isa<arith::AddFOp, arith::SubFOp>(op) && range(1 - index).isFinite())
    return isa<arith::SubFOp>(op) && index == 1 ? Slope::Falls : Slope::Rises;
  if (isa<arith::MulFOp>(op) || (isa<arith::DivFOp>(op) && index == 0))
    return slopeOfSign(range(1 - index));
  if (isa<arith::DivFOp>(op) && range(1).min > 0 && slopeOfSign(range(0)) == Slope::Rises)
    return Slope::Falls;
  return Slope::Unknown;
}

/// Whether each result has a point at which `guard` holds.
bool isNeverEmpty(const Domain &domain, ArrayRef<AffineExpr> guard) {
  for (Indices rest(guard); !rest.empty();) {
    // Conditions that share no dimension hold independently.
    Indices group{rest.pop_back_val()};
    for (size_t known = 0; known < group.size();) {
      known = group.size();
      DimSet dims = domain.dimsOf(group);
      auto isLinked = [&](AffineExpr condition) {
        return domain.dimsOf(condition).anyCommon(dims);
      };
      llvm::copy_if(rest, std::back_inserter(group), isLinked);
      llvm::erase_if(rest, isLinked);
    }
    Shape kept = listOf(domain.dimsOf(group) & domain.keptDims());
    DenseSet<int64_t> reached;
    domain.forEachPoint(domain.dimsOf(group), group, [&](ArrayRef<int64_t> point) {
      int64_t offset = 0;
      for (int64_t dim : kept)
        offset = offset * domain.extents[dim] + point[dim];
      reached.insert(offset);
    });
    if (std::ssize(reached) != countOf(domain.extentsOf(kept)))
      return false;
  }
  return true;
}

/// An op that runs after the reduction, with the reduced value as operand `index`.
struct Step {
  Operation *op;
  unsigned index;
  std::optional<Read> other;
  Slope slope;
  bool onlyBelowZero = false;
};

/// The product in `x < 0 ? x * a : x`, which rises if that product does.
arith::MulFOp leakOf(Graph &graph, arith::SelectOp select) {
  Value x = select.getFalseValue();
  auto test = select.getCondition().getDefiningOp<arith::CmpFOp>();
  auto leak = select.getTrueValue().getDefiningOp<arith::MulFOp>();
  bool isLeaky = test && leak && test.getPredicate() == arith::CmpFPredicate::OLT &&
                 test.getLhs() == x && matchPattern(test.getRhs(), m_AnyZeroFloat()) &&
                 leak.getLhs() == x && graph.mayConsume(test) && graph.mayConsume(leak);
  return isLeaky ? leak : nullptr;
}

std::optional<Step> stepThrough(Graph &graph, const Domain &domain, const Read &read) {
  Operation *op = read.source.getDefiningOp();
  if (auto select = dyn_cast_or_null<arith::SelectOp>(op)) {
    arith::MulFOp leak = leakOf(graph, select);
    auto step = leak ? stepThrough(graph, domain, {leak, read.indices}) : std::nullopt;
    if (!step || step->index != 0 || step->slope != Slope::Rises)
      return std::nullopt;
    step->onlyBelowZero = true;
    return step;
  }
  if (!isElementwise(op) || op->getNumOperands() > 2)
    return std::nullopt;
  for (unsigned index : llvm::seq(op->getNumOperands())) {
    Step step{op, index};
    if (op->getNumOperands() == 2) {
      step.other = domain.throughViews({op->getOperand(1 - index), read.indices});
      if (domain.dimsOf(*step.other).anyCommon(domain.reducedDims()))
        continue;
    }
    step.slope = slopeOf(graph, op, index);
    if (step.slope != Slope::Unknown)
      return step;
  }
  return std::nullopt;
}

void delayMonotone(Graph &graph, ReduceOp reduce) {
  Domain domain = Domain::of(reduce);
  Read read = domain.enter(reduce, domain.readAll(reduce).indices);
  Combiner kind = reduce.getKind();
  Type element = elementOf(reduce);
  if (auto view = read.source.getDefiningOp<ViewOp>(); view && view->hasOneUse()) {
    std::optional<Read> inner = domain.enterView(read);
    if (!inner || (view.getGuard() && view.getFillAttr() != identityOf(kind, element)))
      return;
    read = *inner;
  }
  SmallVector<Step> steps;
  while (steps.size() < kMaxLength && read.source.hasOneUse()) {
    std::optional<Step> step = stepThrough(graph, domain, read);
    if (!step)
      break;
    if (step->slope == Slope::Falls)
      kind = kind == Combiner::Max ? Combiner::Min : Combiner::Max;
    read.source = step->op->getOperand(step->index);
    steps.push_back(*step);
  }
  if (steps.empty() || !isNeverEmpty(domain, read.guard))
    return;

  Trial trial(graph, reduce);
  Value windows =
      domain.build(trial, read, listOf(DimSet(domain.size(), true)), identityOf(kind, element));
  Value result = trial.reduce(kind, windows, listOf(domain.reducedDims()));
  for (const Step &step : llvm::reverse(steps)) {
    SmallVector<Value> operands(step.op->getNumOperands(), result);
    if (step.other)
      operands[1 - step.index] = domain.build(trial, *step.other, listOf(domain.keptDims()));
    Value next = trial.reapply(step.op, operands);
    if (step.onlyBelowZero) {
      Value isNegative =
          trial.make<arith::CmpFOp>(arith::CmpFPredicate::OLT, result, trial.splatLike(result, 0));
      next = trial.make<arith::SelectOp>(isNegative, next, result);
    }
    result = next;
  }
  trial.propose(result);
  trial.commitIfPays("a monotone function runs after the max or min");
}

struct DelayMonotone : impl::DelayMonotonePassBase<DelayMonotone> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "delay-monotone", force);
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      auto reduce = dyn_cast<ReduceOp>(op);
      if (reduce && isa<FloatType>(elementOf(reduce)) && !graph.isConstant(reduce) &&
          llvm::is_contained({Combiner::Max, Combiner::Min}, reduce.getKind()))
        delayMonotone(graph, reduce);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
