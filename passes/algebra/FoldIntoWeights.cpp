// Law 2: affine maps fold into the weights on either side of a contraction.
//
//   (x . W + b) * s => x . (W * s) + b * s        (x * s) . W => x . (s * W)
//   (x . W + b) + c => x . W + (b + c)            (x + b) . W => x . W + b . W
//
// Holds for fp32 and fp64 when s varies only along axes that W has, and is known to be far from
// zero and from overflow. A shift moves through the contraction only when x and b are known to
// have one sign: otherwise x + b may be far smaller than either, and x . W loses its digits.
// A scale that feeds a rounding stays, as its last bit counts. So does one after a product of
// narrow factors, whose weights could not hold it.
// Pays when nothing else reads the values in between.

#include "Product.h"

#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_FOLDINTOWEIGHTSPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

/// How many ops may lie between a scale and the contractions that take it.
constexpr int64_t kMaxSteps = 256;
constexpr StringLiteral kImmoderate = "the scale is not known to be far from zero and infinity";

/// `scale` for the source of `view`, if the view only reshapes and reorders the axes of `scale`.
std::optional<Compact> pullThrough(TensorBuilder &builder, ViewOp view, const Compact &scale) {
  Domain domain = Domain::of(view);
  DimSet varying(domain.size()), seen(domain.size());
  for (int64_t axis : scale.axes)
    varying.set(axis);
  Shape axes, sourceShape, order, permutation;
  Indices indices;
  for (auto [axis, index] : llvm::enumerate(view.getMap().getResults())) {
    DimSet dims = domain.dimsOf(index);
    if (!dims.anyCommon(varying))
      continue;
    axes.push_back(static_cast<int64_t>(axis));
    sourceShape.push_back(shapeOf(view.getSource())[axis]);
    indices.push_back(index);
    order.append(listOf(dims & ~seen));
    seen |= dims;
  }
  Shape shape = domain.extentsOf(order);
  Indices dims = llvm::map_to_vector<6>(order, [&](int64_t dim) { return builder.dim(dim); });
  IndexSimplifier indexer = domain.simplifier();
  if (varying.test(seen) || countOf(shape) != countOf(sourceShape) ||
      indexer.simplify(linearize(domain.context, indices, sourceShape)) !=
          indexer.simplify(linearize(domain.context, dims, shape)))
    return std::nullopt;
  Indices own = llvm::map_to_vector<6>(scale.axes, [&](int64_t dim) { return builder.dim(dim); });
  return Compact{builder.reshape(domain.build(builder, {scale.value, own}, order), sourceShape),
                 axes};
}

/// Moves the multiplication or division `scaling` up to the weights of contractions.
class OutputScaler {
public:
  OutputScaler(TensorBuilder &builder, Graph &graph, Operation *scaling)
      : builder(builder), graph(graph), scaling(scaling) {}

  /// `value`, scaled. Null if some path from it does not end in weights that can take the scale.
  Value scaled(Value value, const Compact &scale) {
    Operation *op = value.getDefiningOp();
    if (!op || ++steps > kMaxSteps || countOf(value) == 0)
      return {};
    if (graph.isConstant(value))
      return scaledConstant(value, scale);
    isShared |= !graph.mayConsume(value);
    if (auto contract = dyn_cast<ContractOp>(op))
      return scaledContraction(contract, scale);
    if (auto view = dyn_cast<ViewOp>(op); view && fillsWithZero(view)) {
      std::optional<Compact> inner = pullThrough(builder, view, scale);
      return inner ? copy(op, {scaled(view.getSource(), *inner)}) : Value();
    }
    if (auto concat = dyn_cast<ConcatOp>(op))
      return scaledParts(concat, scale);
    if (graph.matchShift(op))
      return copy(op, {scaled(op->getOperand(0), scale), scaled(op->getOperand(1), scale)});
    return {};
  }

  bool isShared = false;

private:
  /// The copy keeps the name of its node.
  Value copy(Operation *op, ArrayRef<Value> operands) {
    if (llvm::is_contained(operands, Value()))
      return {};
    Operation *result = builder.clone(*op);
    result->setOperands(operands);
    return result->getResult(0);
  }

  Value scaledConstant(Value value, const Compact &scale) {
    return combineCompactly(builder,
                            {value, builder.broadcast(scale.value, shapeOf(value), scale.axes)},
                            [&](ArrayRef<Value> parts) { return builder.reapply(scaling, parts); });
  }

  Value scaledContraction(ContractOp contract, const Compact &scale) {
    unsigned side = graph.isConstant(contract.getRhs()) ? 1 : 0;
    SmallVector<Value> operands = contract->getOperands();
    ArrayRef<int64_t> labels = side == 1 ? contract.getRhsLabels() : contract.getLhsLabels();
    Compact own{scale.value};
    for (int64_t label : scale.axes)
      own.axes.push_back(llvm::find(labels, label) - labels.begin());
    if (!graph.isConstant(operands[side]) || llvm::all_of(operands, factorBeneath) ||
        llvm::is_contained(own.axes, std::ssize(labels)))
      return {};
    operands[side] = scaled(operands[side], own);
    return copy(contract, operands);
  }

  Value scaledParts(ConcatOp concat, const Compact &scale) {
    SmallVector<Value> parts;
    int64_t start = 0, axis = concat.getAxisAttr().getInt();
    for (Value source : concat.getSources()) {
      Domain domain = Domain::of(source);
      Read read{scale.value};
      for (int64_t dim : scale.axes)
        read.indices.push_back(builder.dim(dim) + (dim == axis ? start : 0));
      parts.push_back(scaled(source, {domain.build(builder, read, scale.axes), scale.axes}));
      start += shapeOf(source)[axis];
    }
    return copy(concat, parts);
  }

  TensorBuilder &builder;
  Graph &graph;
  Operation *scaling;
  int64_t steps = 0;
};

void foldOutputScale(Graph &graph, Operation *op, WithConstant scale) {
  Trial trial(graph, op);
  OutputScaler scaler(trial, graph, op);
  Value result = scaler.scaled(scale.variable, compact(trial, scale.constant));
  if (!result)
    return;
  // Activations such as GELU scale a value that they use twice; that is no near miss.
  if (feedsRounding(op) || (scaler.isShared && splatOf(scale.constant)))
    return;
  if (scaler.isShared)
    return graph.decline(op, "the unscaled values have another user");
  if (!graph.isModerate(scale.constant))
    return graph.decline(op, kImmoderate);
  trial.propose(result);
  trial.commitIfPays("the scale folds into the weights before it");
}

/// A contraction's result is already rounded at its own size, so its shifts join at no loss.
void joinOutputShifts(Graph &graph, Operation *op, WithConstant outer) {
  Operation *first = outer.variable.getDefiningOp();
  WithConstant inner = graph.matchShift(first);
  if (!inner || !graph.mayConsume(outer.variable))
    return;
  Operation *source = inner.variable.getDefiningOp();
  while (isa_and_nonnull<ViewOp, ConcatOp>(source))
    source = source->getOperand(0).getDefiningOp();
  if (!isa_and_nonnull<ContractOp>(source))
    return;
  Trial trial(graph, op);
  Value shift = first->getName() == op->getName()
                    ? combineCompactly<arith::AddFOp>(trial, inner.constant, outer.constant)
                    : combineCompactly<arith::SubFOp>(trial, inner.constant, outer.constant);
  trial.propose(trial.reapply(first, {inner.variable, shift}));
  if (trial.isWanted())
    trial.commit();
}

/// Takes one scale or shift off the data of `contract`.
void foldInput(Graph &graph, ContractOp contract) {
  Domain domain = Domain::of(contract);
  auto [data, weights] = domain.enter(contract, domain.readAll(contract).indices);
  if (graph.isConstant(data.source))
    std::swap(data, weights);
  if (!graph.isConstant(weights.source) || !graph.mayConsume(data.source))
    return;
  data = domain.throughViews(data);
  Operation *op = data.source.getDefiningOp();
  WithConstant scale = graph.matchScale(op), shift = graph.matchShift(op);
  if ((!scale && !shift) || !graph.mayConsume(data.source))
    return;

  Trial trial(graph, contract);
  auto contraction = [&](Value source, const Read &other) {
    Read read = domain.throughViews({source, data.indices, data.guard});
    Compact sum = buildContraction(trial, domain, read, other, domain.reducedDims());
    return domain.spread(trial, sum.value, sum.axes);
  };
  if (scale) {
    Read factor = domain.throughViews({scale.constant, data.indices});
    DimSet own = domain.dimsOf(weights);
    if (domain.dimsOf(factor).test(own))
      return;
    if (!graph.isModerate(scale.constant))
      return graph.decline(op, kImmoderate);
    Shape dims = listOf(own);
    Value one =
        domain.build(trial, domain.clip(factor), dims, trial.scalar(elementOf(contract), 1));
    Read folded{trial.reapply(op, {domain.build(trial, weights, dims), one})};
    for (int64_t dim : dims)
      folded.indices.push_back(trial.dim(dim));
    trial.propose(contraction(scale.variable, folded));
  } else {
    Range x = graph.ranges.of(shift.variable), b = graph.ranges.of(shift.constant);
    if (isa<arith::SubFOp>(op))
      b = {-b.max, -b.min, b.smallest, b.mayBeNan};
    if (!b.isFinite() || !((x.min >= 0 && b.min >= 0) || (x.max <= 0 && b.max <= 0)))
      return;
    trial.propose(trial.reapply(
        op, {contraction(shift.variable, weights), contraction(shift.constant, weights)}));
  }
  if (trial.commitIfPays(scale ? "a scale folds into the weights after it"
                               : "a shift that cannot cancel moves through the contraction"))
    for (Operation *added : trial.added)
      if (isa<ContractOp>(added))
        graph.revisit(added);
}

struct FoldIntoWeights : impl::FoldIntoWeightsPassBase<FoldIntoWeights> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "fold-into-weights", force);
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      if (!isWideFloat(op->getResult(0)) || graph.isConstant(op->getResult(0)))
        return;
      if (auto contract = dyn_cast<ContractOp>(op))
        foldInput(graph, contract);
      else if (WithConstant scale = graph.matchScale(op))
        foldOutputScale(graph, op, scale);
      else if (WithConstant shift = graph.matchShift(op))
        joinOutputShifts(graph, op, shift);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
