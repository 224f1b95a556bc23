// Law 2: contractions reassociate.
//
//   (a . b) . c => a . (b . c)
//
// Holds for fp32 and fp64, with any view in between that pads at most a batch axis of a . b, with
// zeros: both a and b are then padded. A result that was not finite stays so, though NaN and
// infinity may trade places.
// Pays when nothing else reads a . b, and b . c is cheap: both are weights, or it is small.

#include "Product.h"

#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_REASSOCIATEPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

/// Tries `alone . (paired . other)`.
bool regroup(Graph &graph, ContractOp outer, const Domain &domain, const Read &alone,
             const Read &paired, const Read &other) {
  DimSet early = domain.reducedDims() & ~domain.dimsOf(alone);
  DimSet pairDims = domain.dimsOf(paired) | domain.dimsOf(other);
  // With nothing to sum, the new pair would be an outer product, unless weights scale weights.
  bool isScale = graph.isConstant(paired.source) && graph.isConstant(other.source) &&
                 !domain.dimsOf(other).test(domain.dimsOf(paired));
  if (!early.anyCommon(pairDims) && !isScale)
    return false;

  Trial trial(graph, outer);
  Compact pair = buildContraction(trial, domain, paired, other, early);
  Read joined{pair.value};
  for (int64_t dim : pair.axes)
    joined.indices.push_back(trial.dim(dim));
  Compact sum = buildContraction(trial, domain, alone, joined, domain.reducedDims() & ~early);
  trial.propose(domain.spread(trial, sum.value, sum.axes));
  if (!trial.isWanted())
    return false;
  trial.commit("two contractions run in the other order");
  return true;
}

void reassociate(Graph &graph, ContractOp outer) {
  for (bool innerIsLeft : {true, false}) {
    Domain domain = Domain::of(outer);
    auto [read, other] = domain.enter(outer, domain.readAll(outer).indices);
    if (!innerIsLeft)
      std::swap(read, other);
    read = domain.throughViews(read);
    auto inner = read.source.getDefiningOp<ContractOp>();
    if (!inner || graph.isConstant(inner) || !graph.mayConsume(inner) ||
        countOf(inner.getLhs()) == 0)
      continue;
    auto [a, b] = domain.enter(inner, read.indices);
    if (domain.isHuge() || domain.dimsOf(read.guard).test(domain.dimsOf(a) & domain.dimsOf(b)))
      continue;
    a.guard = b.guard = read.guard;
    if (graph.isConstant(a.source))
      std::swap(a, b);
    if (regroup(graph, outer, domain, a, b, other) || regroup(graph, outer, domain, b, a, other))
      return;
  }
}

struct Reassociate : impl::ReassociatePassBase<Reassociate> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "reassociate", force);
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      if (auto contract = dyn_cast<ContractOp>(op); contract && isWideFloat(contract))
        reassociate(graph, contract);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
