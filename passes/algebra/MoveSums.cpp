// Law 1: a sum commutes with anything linear.
//
//   sum(a + b) => sum(a) + sum(b)        sum(a * s) => sum(a) * s, if s is fixed along the sum
//   sum over j of (x . W)[i, j] => x . (sum over j of W)
//
// It also moves through views that fill with zero, concats and other sums. It moves only towards
// a contraction, and never through a difference of two values that depend on data.
//
// Holds for fp32 and fp64. A term that a guard leaves out is never multiplied into the data. A
// result that was not finite stays so, though NaN and infinity may trade places.
// Pays when nothing else reads the contraction and the cost model agrees.

#include "Product.h"

#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_MOVESUMSPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

/// How many values one sum may look at, and how many of those may lie behind an obstacle.
constexpr int64_t kMaxSteps = 512, kNearSteps = 8;

/// Addends. Products wait until all are known, because those that read one tensor may merge.
struct Terms {
  SmallVector<Product, 1> products;
  SmallVector<Value> values;
};

bool isLinear(Operation *op) {
  if (auto view = dyn_cast<ViewOp>(op))
    return fillsWithZero(view);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getKind() == Combiner::Add;
  return isa<ConcatOp, arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::MulFOp, arith::DivFOp>(
      op);
}

/// Finds the values through which a sum could reach a contraction.
class Paths {
public:
  explicit Paths(Graph &graph) : graph(graph) {}

  bool leadsToContraction(Value value, bool isBlocked = false) {
    if (auto known = leads.find(value); known != leads.end())
      return known->second;
    Operation *op = value.getDefiningOp();
    if (!op || graph.isConstant(value) || countOf(value) == 0 ||
        ++steps > (isBlocked ? kNearSteps : kMaxSteps))
      return false;
    bool found = isa<ContractOp>(op) && countOf(op->getOperand(0)) > 0;
    bool passes = isa<ContractOp>(op) || isLinear(op), isShared = !graph.mayConsume(value);
    // A residual is small because its terms cancel, which they do best one by one.
    bool isResidual = isa<arith::SubFOp>(op) && llvm::none_of(op->getOperands(), [&](Value term) {
                        return graph.isConstant(term);
                      });
    // A blocked path is followed a little way, past one obstacle, to report a near miss.
    if (isLinear(op) || (isElementwise(op) && !isBlocked))
      for (Value operand : op->getOperands().take_front(isa<arith::DivFOp>(op) ? 1 : kMaxSteps))
        found |= leadsToContraction(operand, isBlocked || isShared || isResidual || !passes);
    if (isBlocked)
      return found;
    if (found && !passes)
      obstacle = (op->getName().getStringRef() + " is not linear").str();
    else if (found && isResidual)
      obstacle = "the terms of a difference may cancel";
    else if (found && isShared)
      obstacle = "the summed values have another user";
    return leads[value] = found && passes && !isResidual && !isShared;
  }

  /// Why a contraction that is near cannot be reached.
  std::string obstacle;

private:
  Graph &graph;
  DenseMap<Value, bool> leads;
  int64_t steps = 0;
};

class SumBuilder {
public:
  SumBuilder(TensorBuilder &builder, Graph &graph, Paths &paths, bool mayMergeWindows)
      : builder(builder), graph(graph), paths(paths), mayMergeWindows(mayMergeWindows) {}

  Value sum(const Domain &domain, const Read &read) {
    Terms terms;
    gather(domain, read, terms);
    if (mayMergeWindows) {
      SmallVector<Value> merged = mergeWindows(builder, graph, terms.products);
      hasMergedWindows |= !merged.empty();
      terms.values.append(merged);
    }
    for (const Product &product : terms.products)
      terms.values.push_back(buildProduct(builder, graph, product));

    Value variable, constant;
    for (Value term : terms.values) {
      Value &total = graph.isConstant(term) ? constant : variable;
      total = total ? combineCompactly<arith::AddFOp>(builder, total, term) : term;
    }
    if (variable && constant)
      return builder.make<arith::AddFOp>(variable, constant);
    if (variable || constant)
      return variable ? variable : constant;
    return builder.splat(ArrayRef(domain.extents).take_front(domain.kept),
                         builder.getZeroAttr(elementOf(read.source)));
  }

  bool hasReachedContraction = false, hasMergedWindows = false;

private:
  void gather(const Domain &domain, const Read &read, Terms &terms) {
    if (!read.guard.empty() && isa<AffineConstantExpr>(read.guard.front()))
      return;
    if (++steps <= kMaxSteps && paths.leadsToContraction(read.source) &&
        distribute(domain, read, terms))
      return;
    Read leaf = domain.throughViews(read);
    Shape dims = listOf(domain.dimsOf(leaf) & domain.keptDims());
    Value total = buildSum(builder, domain, leaf, dims, domain.reducedDims());
    terms.values.push_back(domain.spread(builder, total, dims));
  }

  /// Returns false, having added nothing, if the sum cannot move through the producer of `read`.
  bool distribute(Domain domain, const Read &read, Terms &terms) {
    Operation *op = read.source.getDefiningOp();
    auto operand = [&](unsigned index) {
      return Read{op->getOperand(index), read.indices, read.guard};
    };
    if (auto contract = dyn_cast<ContractOp>(op)) {
      auto [data, weights] = domain.enter(contract, read.indices);
      if (domain.isHuge())
        return false;
      if (graph.isConstant(data.source))
        std::swap(data, weights);
      terms.products.push_back(
          {domain, read.guard, domain.throughViews(data), domain.throughViews(weights)});
      hasReachedContraction = true;
    } else if (isa<ViewOp>(op)) {
      std::optional<Read> inner = domain.enterView(read);
      if (!inner)
        return false;
      gather(domain, *inner, terms);
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      Read inner = domain.enter(reduce, read.indices);
      if (domain.isHuge())
        return false;
      inner.guard = read.guard;
      gather(domain, inner, terms);
    } else if (auto concat = dyn_cast<ConcatOp>(op)) {
      gatherParts(domain, read, concat, terms);
    } else if (isa<arith::AddFOp>(op)) {
      gather(domain, operand(0), terms);
      gather(domain, operand(1), terms);
    } else if (isa<arith::SubFOp, arith::NegFOp>(op)) {
      if (isa<arith::SubFOp>(op))
        gather(domain, operand(0), terms);
      terms.values.push_back(combineCompactly(
          builder, sum(domain, operand(op->getNumOperands() - 1)),
          [&](ArrayRef<Value> part) { return builder.make<arith::NegFOp>(part[0]); }));
    } else {
      return moveScaleOut(domain, operand(0), operand(1), op, terms) ||
             (isa<arith::MulFOp>(op) && moveScaleOut(domain, operand(1), operand(0), op, terms));
    }
    return true;
  }

  void gatherParts(const Domain &domain, const Read &read, ConcatOp concat, Terms &terms) {
    IndexSimplifier indexer = domain.simplifier();
    AffineExpr index = read.indices[concat.getAxis()];
    for (Value source : concat.getSources()) {
      int64_t length = shapeOf(source)[concat.getAxis()];
      Read part{source, read.indices, read.guard};
      part.indices[concat.getAxis()] = indexer.simplify(length == 1 ? index * 0 : index);
      part.guard.append(domain.boundsOf(index, length));
      part.guard = indexer.simplifyGuard(part.guard);
      if (length > 0)
        gather(domain, part, terms);
      index = index - length;
    }
  }

  bool moveScaleOut(const Domain &domain, const Read &scaled, const Read &scale, Operation *op,
                    Terms &terms) {
    if (!paths.leadsToContraction(scaled.source))
      return false;
    Read factor = domain.throughViews({scale.source, scale.indices});
    if (domain.dimsOf(factor).anyCommon(domain.reducedDims())) {
      paths.obstacle = "a scale varies along the sum";
      return false;
    }
    // Where a guard leaves no term, the empty sum must stay zero once it is scaled.
    bool isGuarded = !scale.guard.empty();
    if ((isGuarded || splatOf(factor.source)) && !graph.isModerate(scale.source)) {
      paths.obstacle = "a scale is not known to be far from zero and infinity";
      return false;
    }
    Value kept = isGuarded ? domain.build(builder, domain.clip(factor), listOf(domain.keptDims()),
                                          builder.scalar(elementOf(factor.source), 1))
                           : domain.build(builder, factor, listOf(domain.keptDims()));
    terms.values.push_back(builder.reapply(op, {sum(domain, scaled), kept}));
    return true;
  }

  TensorBuilder &builder;
  Graph &graph;
  Paths &paths;
  bool mayMergeWindows;
  int64_t steps = 0;
};

void moveSum(Graph &graph, ReduceOp reduce) {
  Paths paths(graph);
  bool isReachable = paths.leadsToContraction(reduce.getSource());
  if (isReachable && !isWideFloat(reduce))
    return graph.decline(reduce, "the element type is not fp32 or fp64");

  Domain domain = Domain::of(reduce);
  Read read = domain.enter(reduce, domain.readAll(reduce).indices);
  auto attempt = [&](Trial &trial, bool mayMergeWindows) {
    SumBuilder sums(trial, graph, paths, mayMergeWindows);
    trial.propose(sums.sum(domain, read));
    return sums.hasReachedContraction && sums.hasMergedWindows == mayMergeWindows;
  };
  auto timeOf = [&](bool mayMergeWindows) {
    Trial trial(graph, reduce);
    if (!isReachable || !attempt(trial, mayMergeWindows))
      return kInfinity;
    return trial.pays() ? trial.after.time() : std::numeric_limits<double>::max();
  };
  double direct = timeOf(false), merged = timeOf(true);
  if (direct == kInfinity) {
    if (!paths.obstacle.empty())
      graph.decline(reduce, paths.obstacle);
    return;
  }

  bool merges = graph.force ? merged < kInfinity : merged < direct;
  Trial trial(graph, reduce);
  attempt(trial, merges);
  if (trial.commitIfPays(merges ? "the sum merges into the windows of a convolution"
                                : "the sum moves into the operands of a contraction"))
    for (Operation *op : trial.added)
      if (isa<ReduceOp>(op))
        graph.revisit(op);
}

struct MoveSums : impl::MoveSumsPassBase<MoveSums> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "move-sums", force);
    // The last of several sums takes the others with it.
    graph.forEachOp(Graph::Order::UsersFirst, [&](Operation *op) {
      if (auto reduce = dyn_cast<ReduceOp>(op); reduce && reduce.getKind() == Combiner::Add)
        moveSum(graph, reduce);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
