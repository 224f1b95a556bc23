// Law 5: a reduction over one element is that element.
//
// Always holds, and always pays. A softmax over one element becomes exp(x - x) / exp(x - x),
// which is elementwise and still NaN where x is not finite.

#include "Graph.h"

#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_DROPUNITREDUCTIONSPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

struct DropUnitReductions : impl::DropUnitReductionsPassBase<DropUnitReductions> {
  void runOnOperation() override {
    Graph graph(getOperation(), "drop-unit-reductions", false);
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      auto reduce = dyn_cast<ReduceOp>(op);
      if (!reduce || reduce.getReducedCount() != 1)
        return;
      Trial trial(graph, op);
      trial.propose(trial.reshape(reduce.getSource(), shapeOf(reduce)));
      trial.commit("a reduction over one element is that element");
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
