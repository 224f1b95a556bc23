// Law 2, away from contractions: a chain of constant scales and shifts is one multiply-add.
//
//   ((x * a + b) * c + d) => x * (a * c) + (b * c + d)
//
// Holds for fp32 and fp64 when the scales are far from zero and from overflow, and every shift
// follows a scale that rounds: the digits that cancellation would expose are then already lost.
// So (x - mean) * s keeps its exact subtraction. The last bit may change, so a chain that feeds a
// rounding or a comparison is left alone.
// Pays when it leaves fewer ops.

#include "Graph.h"

#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_GATHERAFFINEPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

/// A longer chain is gathered in pieces.
constexpr size_t kMaxLength = 16;

bool isPowerOfTwo(Value scale) {
  auto value = dyn_cast_or_null<FloatAttr>(splatOf(scale));
  return value && value.getValue().getExactLog2Abs() != INT_MIN;
}

/// The longest chain that may be gathered, from the scale `first` on.
SmallVector<Operation *> chainFrom(Graph &graph, Operation *first) {
  SmallVector<Operation *> chain;
  bool hasRounded = false;
  for (Operation *op = first; chain.size() < kMaxLength; op = *op->user_begin()) {
    if (WithConstant scale = graph.matchScale(op); scale && graph.isModerate(scale.constant))
      hasRounded |= !isPowerOfTwo(scale.constant);
    else if (!graph.matchShift(op) || !hasRounded)
      break;
    chain.push_back(op);
    if (!op->hasOneUse())
      break;
  }
  return chain;
}

void gatherChain(Graph &graph, Operation *first) {
  SmallVector<Operation *> chain = chainFrom(graph, first);
  if (chain.size() < 2 || feedsRounding(chain.back()))
    return;
  Trial trial(graph, chain.back());
  Value source = graph.matchScale(first).variable, scale = trial.splatLike(source, 1), shift;
  for (Operation *op : chain) {
    WithConstant scaling = graph.matchScale(op);
    auto apply = [&](Value total) {
      Value constant = (scaling ? scaling : graph.matchShift(op)).constant;
      return combineCompactly(trial, {total, constant},
                              [&](ArrayRef<Value> parts) { return trial.reapply(op, parts); });
    };
    if (scaling)
      scale = apply(scale);
    if (shift || !scaling)
      shift = apply(shift ? shift : trial.splatLike(source, 0));
  }
  if ((shift && chain.size() == 2) || !graph.isModerate(scale))
    return;
  Value result = trial.make<arith::MulFOp>(source, scale);
  trial.propose(shift ? trial.make<arith::AddFOp>(result, shift) : result);
  trial.commitIfPays(Twine(chain.size()) + " scales and shifts become one multiply-add");
}

struct GatherAffine : impl::GatherAffinePassBase<GatherAffine> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "gather-affine", force);
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      if (graph.matchScale(op) && isWideFloat(op->getResult(0)))
        gatherChain(graph, op);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
