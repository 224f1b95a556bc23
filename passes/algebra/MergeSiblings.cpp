// Law 6: contractions that share their data merge.
//
//   x . A + a, x . B + b => slices of x . concat(A, B) + concat(a, b)
//
// Holds, with the same terms in each sum, when A and B are constant, have the same labels and
// differ in size along at most one axis, which x does not have.
// Pays by reading x once, in one launch, unless elementwise work that would have been a sibling's
// epilogue then needs a pass of its own. A short chain with constants does not: its end is marked
// as stored, and the merged epilogue runs it on that sibling's slice.

#include "Graph.h"

#include "rx/Analysis/Narrow.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_MERGESIBLINGSPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

constexpr int kMaxOwnSteps = 6;
/// Below this, storing some sums twice costs less than an extra launch could.
constexpr int64_t kMinDividedBytes = 8 << 20;

struct Sibling {
  ContractOp op;
  Value data, weights;
  ArrayRef<int64_t> dataLabels, weightLabels;
  /// The axis of the weights along which siblings join.
  int64_t axis;

  int64_t label() const { return weightLabels[axis]; }
};

std::optional<Sibling> asSibling(Graph &graph, Operation *candidate) {
  auto op = dyn_cast<ContractOp>(candidate);
  if (!op || graph.isConstant(op.getLhs()) == graph.isConstant(op.getRhs()))
    return std::nullopt;
  Sibling sibling{op, op.getLhs(), op.getRhs(), op.getLhsLabels(), op.getRhsLabels()};
  if (graph.isConstant(sibling.data)) {
    std::swap(sibling.data, sibling.weights);
    std::swap(sibling.dataLabels, sibling.weightLabels);
  }
  for (int64_t axis : llvm::reverse(llvm::seq(rankOf(sibling.weights))))
    if (!llvm::is_contained(sibling.dataLabels, sibling.weightLabels[axis])) {
      sibling.axis = axis;
      return sibling;
    }
  return std::nullopt;
}

/// Equal for the contractions of one tensor that can merge.
Attribute kindOf(const Sibling &sibling) {
  Builder builder(sibling.op);
  Shape shape(shapeOf(sibling.weights));
  shape[sibling.axis] = 0;
  return builder.getArrayAttr({builder.getDenseI64ArrayAttr(sibling.dataLabels),
                               builder.getDenseI64ArrayAttr(sibling.weightLabels),
                               builder.getDenseI64ArrayAttr(shape)});
}

/// The add of a bias along the joined axis, if that is the sibling's only user.
Operation *biasAddOf(Graph &graph, const Sibling &sibling) {
  Operation *user = *sibling.op->user_begin();
  WithConstant shift = graph.matchShift(user);
  if (!sibling.op->hasOneUse() || !isa<arith::AddFOp>(user) || !shift)
    return nullptr;
  return varyingAxesOf(shift.constant).reset(sibling.label()).none() ? user : nullptr;
}

/// `value` rounded to a factor, if that is its only use.
Value roundedForm(Value value) {
  if (!value.hasOneUse() || !isa<arith::TruncFOp>(*value.user_begin()))
    return {};
  Operation *narrow = *value.user_begin();
  Value wide = narrow->hasOneUse() && isa<arith::ExtFOp>(*narrow->user_begin())
                   ? narrow->user_begin()->getResult(0)
                   : Value();
  return wide && factorBeneath(wide) ? wide : Value();
}

bool hasEpilogue(Value value) {
  while (value.hasOneUse() && isa<ViewOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  return llvm::any_of(value.getUsers(), isElementwise);
}

bool isConcatenated(Value value) { return llvm::any_of(value.getUsers(), llvm::IsaPred<ConcatOp>); }

/// The end of the chain of reshapes, and elementwise ops with constants, that `value` leads to.
Value afterOwnSteps(Graph &graph, Value value) {
  Value end = value;
  for (int step = 0; step < kMaxOwnSteps && value.hasOneUse(); ++step) {
    Operation *user = *value.user_begin();
    auto isAtHand = [&](Value operand) { return operand == value || graph.isConstant(operand); };
    if (!isReshape(user) && !(isElementwise(user) && llvm::all_of(user->getOperands(), isAtHand)))
      break;
    value = user->getResult(0);
    if (isElementwise(user) || isConcatenated(value))
      end = value;
  }
  return end;
}

/// Has the merged epilogue store the slices that need work or a place of their own, and then the
/// others too, so that the whole need not be stored as well.
void storeApart(Graph &graph, ArrayRef<Value> slices, int64_t bytes) {
  auto standsApart = [&](Value slice) {
    return afterOwnSteps(graph, slice) != slice || isConcatenated(slice);
  };
  bool storesAll = bytes >= kMinDividedBytes && llvm::any_of(slices, standsApart);
  for (Value slice : slices)
    if (Value end = afterOwnSteps(graph, slice); storesAll || standsApart(slice)) {
      TensorBuilder builder(end.getLoc(), end.getContext());
      builder.setInsertionPointAfterValue(end);
      Value stored = builder.make<MaterializeOp>(end);
      end.replaceAllUsesExcept(stored, stored.getDefiningOp());
    }
}

/// Constants depend on nothing that runs, so they may move to where the merged op needs them.
void hoist(Value constant, Operation *anchor, DenseSet<Operation *> &earlier) {
  SmallVector<std::pair<Operation *, bool>> pending{{constant.getDefiningOp(), false}};
  while (!pending.empty()) {
    auto [op, isReady] = pending.pop_back_val();
    if (earlier.contains(op))
      continue;
    if (isReady) {
      op->moveBefore(anchor);
      earlier.insert(op);
      continue;
    }
    pending.emplace_back(op, true);
    for (Value operand : op->getOperands())
      pending.emplace_back(operand.getDefiningOp(), false);
  }
}

void merge(Graph &graph, ArrayRef<Sibling> siblings, DenseSet<Operation *> &earlier) {
  const Sibling &first = siblings.front();
  SmallVector<Value> old, weights, biases;
  bool hasBiases =
      llvm::all_of(siblings, [&](const Sibling &one) { return biasAddOf(graph, one); });
  for (const Sibling &sibling : siblings) {
    Operation *last = hasBiases ? biasAddOf(graph, sibling) : sibling.op;
    old.push_back(last->getResult(0));
    weights.push_back(sibling.weights);
    if (hasBiases)
      biases.push_back(graph.matchShift(last).constant);
  }
  for (Value constant : llvm::concat<Value>(weights, biases))
    hoist(constant, first.op, earlier);

  Trial trial(graph, first.op);
  ContractOp op = first.op;
  // An earlier merge may have replaced the data.
  Value data = graph.isConstant(op.getLhs()) ? op.getRhs() : op.getLhs();
  Value all = trial.contract(data, first.dataLabels, buildConcat(trial, weights, first.axis),
                             first.weightLabels, rankOf(op));
  if (hasBiases) {
    for (Value &bias : biases) {
      Domain domain = Domain::of(bias);
      bias = domain.build(trial, domain.throughViews(domain.readAll(bias)), first.label());
    }
    Value bias = trial.broadcast(buildConcat(trial, biases, 0), shapeOf(all), first.label());
    all = trial.make<arith::AddFOp>(all, bias);
  }
  if (auto rounded = llvm::map_to_vector(old, roundedForm);
      !llvm::is_contained(rounded, Value()) &&
      llvm::all_equal(llvm::map_range(rounded, factorTypeOf))) {
    all = widenFactor(trial, trial.convertFloat(all, factorTypeOf(rounded.front())));
    old = rounded;
  }
  SmallVector<Value> fresh;
  Indices indices = trial.dims(rankOf(all));
  for (Value value : old) {
    trial.setLoc(value.getLoc());
    fresh.push_back(trial.view(all, shapeOf(value), indices));
    indices[first.label()] = indices[first.label()] + shapeOf(value)[first.label()];
  }
  trial.propose(old, fresh);
  bool keepsEpilogues =
      llvm::none_of(old, [&](Value value) { return hasEpilogue(afterOwnSteps(graph, value)); });
  for (Value value : old)
    if (!keepsEpilogues && hasEpilogue(value)) {
      trial.after.bytes += 2 * bytesOf(value);
      ++trial.after.launches;
    }
  if (trial.commitIfPays(Twine(siblings.size()) + " contractions of one tensor become one") &&
      keepsEpilogues)
    storeApart(graph, fresh, bytesOf(all));
}

struct MergeSiblings : impl::MergeSiblingsPassBase<MergeSiblings> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "merge-siblings", force);
    DenseMap<std::pair<Value, Attribute>, size_t> familyOf;
    SmallVector<SmallVector<Sibling, 1>> families;
    DenseMap<Operation *, size_t> familyLedBy;
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      std::optional<Sibling> sibling = asSibling(graph, op);
      if (!sibling)
        return;
      auto [entry, isNew] =
          familyOf.try_emplace({sibling->data, kindOf(*sibling)}, families.size());
      if (isNew) {
        familyLedBy[op] = families.size();
        families.emplace_back();
      }
      families[entry->second].push_back(*sibling);
    });

    DenseSet<Operation *> earlier;
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      for (Operation *seen = op; seen && earlier.insert(seen).second;)
        seen = seen->getPrevNode();
      if (auto led = familyLedBy.find(op);
          led != familyLedBy.end() && families[led->second].size() > 1)
        merge(graph, families[led->second], earlier);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
