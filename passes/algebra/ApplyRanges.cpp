// Law 4: value ranges remove clamps and decide comparisons.
//
//   max(a, b) => a, if a >= b everywhere        |a| => a, if a >= 0        a < b => true or false
//
// Holds when the operand that goes cannot be NaN, and for a comparison when NaN would give the
// same answer. The sign of a zero may change. It always pays.

#include "Graph.h"

#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_APPLYRANGESPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

/// The operand that a max or min always picks.
Value winnerOf(Graph &graph, Operation *op) {
  for (unsigned index : {0, 1}) {
    Range own = graph.ranges.of(op->getOperand(index));
    Range other = graph.ranges.of(op->getOperand(1 - index));
    if (!other.mayBeNan &&
        (isa<arith::MaximumFOp>(op) ? own.min >= other.max : own.max <= other.min))
      return op->getOperand(index);
  }
  return {};
}

std::optional<bool> outcomeOf(Graph &graph, arith::CmpFOp compare) {
  Range a = graph.ranges.of(compare.getLhs()), b = graph.ranges.of(compare.getRhs());
  std::array<bool, 2> canBe = {false, false};
  auto consider = [&](bool isPossible, double lhs, double rhs) {
    canBe[arith::applyCmpPredicate(compare.getPredicate(), APFloat(lhs), APFloat(rhs))] |=
        isPossible;
  };
  consider(a.min < b.max, 0, 1);
  consider(a.max > b.min, 1, 0);
  consider(a.min <= b.max && b.min <= a.max, 0, 0);
  consider(a.mayBeNan || b.mayBeNan, std::numeric_limits<double>::quiet_NaN(), 0);
  return canBe[0] == canBe[1] ? std::nullopt : std::optional(canBe[1]);
}

void applyRanges(Graph &graph, Operation *op) {
  Trial trial(graph, op);
  auto replace = [&](Value value, StringRef detail) {
    trial.propose(value);
    trial.commit(detail);
  };
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op)) {
    if (Value winner = winnerOf(graph, op))
      replace(winner, "a clamp always picks the same operand");
  } else if (auto magnitude = dyn_cast<math::AbsFOp>(op)) {
    if (graph.ranges.of(magnitude.getOperand()).min >= 0)
      replace(magnitude.getOperand(), "the operand of an absolute value is never negative");
  } else if (auto compare = dyn_cast<arith::CmpFOp>(op)) {
    if (std::optional<bool> outcome = outcomeOf(graph, compare))
      replace(trial.splat(shapeOf(compare), trial.getBoolAttr(*outcome)),
              "a comparison always has the same outcome");
  }
}

struct ApplyRanges : impl::ApplyRangesPassBase<ApplyRanges> {
  void runOnOperation() override {
    Graph graph(getOperation(), "apply-ranges", false);
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      if (!graph.isConstant(op->getResult(0)))
        applyRanges(graph, op);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
