#include "Bounds.h"
#include "Grouping.h"
#include "rx/Analysis/Cost.h"
#include "rx/IR/Attention.h"
#include "rx/IR/Overlay.h"
#include "rx/Passes/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace rx {
#define GEN_PASS_DEF_FUSEKERNELSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// A later kernel recomputes a member that costs at most this, if it then reads no more memory.
constexpr int64_t kMaxRecomputeCost = 48;

bool isEarlier(Value a, Value b) { return a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp()); }

/// Decides which members reach memory, and builds the kernels.
class KernelBuilder {
public:
  KernelBuilder(func::FuncOp function, const Slots &slots)
      : function(function), slots(slots), grouping(function, slots), wanted(grouping.groups.size()),
        results(grouping.groups.size()) {}

  void run();

private:
  void chooseResults(int group);
  bool isCheaperToRecompute(int group, Value value);
  void requestOperands(int group, Value value, int64_t spent, DenseSet<Value> &seen);
  void build(int group, OpBuilder &builder);

  bool isInMemory(Value value) const {
    return isBuffer(value) || isConcatenatedInPlace(slots, value);
  }
  bool isLoadedBy(int group, Value value) const {
    return isInMemory(value) || (stored.contains(value) && grouping.ownerOf(value) < group);
  }

  func::FuncOp function;
  const Slots &slots;
  Grouping grouping;
  /// Per group: the members that later kernels read, and of those the ones that it stores.
  std::vector<SetVector<Value>> wanted;
  std::vector<SmallVector<Value>> results;
  DenseSet<Value> stored;
  /// Members that are stored even if recomputing them is cheaper.
  DenseSet<Value> pinned;
  /// What a later kernel already recomputes on top of a member that it wants.
  DenseMap<Value, int64_t> debt;
  DenseMap<Value, Value> bufferOf;
};

/// Walks what `group` computes for `value`, asking earlier groups for their members.
void KernelBuilder::requestOperands(int group, Value value, int64_t spent, DenseSet<Value> &seen) {
  for (Value operand : value.getDefiningOp()->getOperands()) {
    int owner = grouping.ownerOf(operand);
    if (owner != Grouping::kNone && owner < group) {
      wanted[owner].insert(operand);
      debt[operand] = std::max(debt[operand], spent);
    } else if (!isInMemory(operand) && seen.insert(operand).second) {
      requestOperands(group, operand, spent, seen);
    }
  }
}

/// Whether `value` follows from one full-size tensor that is in memory anyway, or that is
/// narrower and so takes less room.
bool KernelBuilder::isCheaperToRecompute(int group, Value value) {
  int64_t cost = debt.lookup(value), streams = 0;
  SetVector<Value> needed(llvm::from_range, ArrayRef(value));
  for (size_t next = 0; next < needed.size(); ++next) {
    Value part = needed[next];
    int owner = grouping.ownerOf(part);
    bool isSmall = countOf(part) * 4 <= countOf(value);
    bool isLoaded = isInMemory(part) || (owner != Grouping::kNone && owner < group) ||
                    (part != value && wanted[group].contains(part));
    bool isNarrower = (elementOf(part).isInteger(8) || part.getDefiningOp<arith::TruncFOp>()) &&
                      bytesOf(elementOf(part)) < bytesOf(elementOf(value));
    if (isLoaded || ((isSmall || isNarrower) && owner == group)) {
      streams += isSmall ? 0 : 1;
      continue;
    }
    Operation *op = part.getDefiningOp();
    cost += instructionsOf(op);
    if (grouping.isAnchor(part) || isa<ReduceOp, ConcatOp>(op) || cost > kMaxRecomputeCost)
      return false;
    needed.insert_range(op->getOperands());
  }
  return streams <= 1;
}

void KernelBuilder::chooseResults(int group) {
  DenseSet<Value> seen;
  // Recomputing a member asks this group for its operands in turn, so the last is decided first.
  // Views go before all, so that it is known which of their sources are in memory.
  auto members = llvm::to_vector(llvm::make_first_range(grouping.groups[group].members));
  llvm::sort(members, isEarlier);
  for (bool viewsOnly : {true, false})
    for (Value value : llvm::reverse(members)) {
      // What a mask hides need not be computed, so it counts as work.
      auto view = value.getDefiningOp<ViewOp>();
      bool onlyMoves = view && !view.getGuard();
      if ((viewsOnly && !onlyMoves) || !wanted[group].contains(value) || stored.contains(value))
        continue;
      if (!pinned.contains(value) &&
          (onlyMoves || (!grouping.mustBeLoaded(value) && isCheaperToRecompute(group, value)))) {
        requestOperands(group + 1, value,
                        debt.lookup(value) + instructionsOf(value.getDefiningOp()), seen);
      } else {
        stored.insert(value);
        results[group].push_back(value);
      }
    }
  llvm::sort(results[group], isEarlier);
  seen.clear();
  for (Value value : results[group])
    requestOperands(group, value, 0, seen);
}

void KernelBuilder::build(int group, OpBuilder &builder) {
  SetVector<Value> needed(llvm::from_range, results[group]);
  SmallVector<Value> inputs, computed;
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    (isLoadedBy(group, value) ? inputs : computed).push_back(value);
    if (!isLoadedBy(group, value))
      needed.insert_range(value.getDefiningOp()->getOperands());
  }
  llvm::sort(computed, isEarlier);

  Group &plan = grouping.groups[group];
  StringRef label = stringifySkeleton(plan.skeleton);
  Location location = results[group].front().getLoc();
  for (Value value : llvm::reverse(computed))
    if (grouping.isAnchor(value)) {
      location = value.getLoc();
      if (auto own = value.getDefiningOp()->getAttrOfType<StringAttr>(kLabelAttr))
        label = own;
    }
  auto places = llvm::map_to_vector(results[group], [&](Value value) {
    Indices place = plan.members.lookup(value);
    for (auto [index, start] : llvm::zip(place, slots.lookup(value).origin))
      index = index + start;
    return AffineMap::get(plan.domain.size(), 0, place, builder.getContext());
  });
  auto typeInMemory = [&](Value value) {
    return (slots.contains(value) ? slots.at(value).home : value).getType();
  };
  auto kernel = KernelOp::create(
      builder, location, llvm::map_to_vector(results[group], typeInMemory),
      llvm::map_to_vector(inputs, [&](Value input) { return bufferOf.lookup_or(input, input); }),
      label, plan.skeleton, plan.domain, builder.getAffineMapArrayAttr(places),
      plan.cell.empty() ? nullptr : builder.getDenseI64ArrayAttr(plan.cell), DictionaryAttr(),
      IntegerAttr(), ExtentsAttr(), ExtentsAttr());
  for (auto [value, buffer] : llvm::zip(results[group], kernel.getResults()))
    bufferOf[value] = buffer;

  TensorBuilder inner(location, builder.getContext());
  Block *body = inner.createBlock(&kernel.getRegion());
  IRMapping inside;
  for (Value input : inputs) {
    Value buffer = body->addArgument(typeInMemory(input), location);
    inside.map(input, slots.contains(input) ? slots.at(input).read(inner, buffer, shapeOf(input))
                                            : buffer);
  }
  for (Value value : computed) {
    if (auto materialize = value.getDefiningOp<MaterializeOp>())
      inside.map(value, inside.lookup(materialize.getSource()));
    else
      inner.clone(*value.getDefiningOp(), inside)->removeAttr(kLabelAttr);
  }
  YieldOp::create(inner, llvm::map_to_vector(results[group], [&](Value value) {
                    Value own = inside.lookup(value);
                    return slots.contains(value) ? slots.at(value).write(inner, own) : own;
                  }));
}

void KernelBuilder::run() {
  Operation *terminator = function.front().getTerminator();
  int count = static_cast<int>(grouping.groups.size());
  std::vector<SmallVector<Operation *>> completedBy(count);
  pinned.insert_range(terminator->getOperands());
  pinned.insert_range(llvm::make_first_range(slots));
  for (AppendOp append : function.getOps<AppendOp>())
    pinned.insert(append.getRows());
  for (Operation &op : function.front().without_terminator()) {
    Value value = op.getResult(0);
    if (isConcatenatedInPlace(slots, value))
      completedBy[grouping.readyAfter(value)].push_back(&op);
    else if (pinned.contains(value))
      wanted[grouping.ownerOf(value)].insert(value);
  }
  for (int group : llvm::reverse(llvm::seq(count)))
    chooseResults(group);

  OpBuilder builder(terminator);
  for (int group : llvm::seq(count)) {
    if (!results[group].empty())
      build(group, builder);
    for (Operation *whole : completedBy[group]) {
      if (auto append = dyn_cast<AppendOp>(whole)) {
        auto copy = cast<AppendOp>(builder.clone(*whole));
        copy.getRowsMutable().set(bufferOf.at(append.getRows()));
        bufferOf[append] = copy;
        continue;
      }
      auto concat = cast<ConcatOp>(whole);
      auto parts = llvm::map_to_vector(concat.getSources(),
                                       [&](Value source) { return bufferOf.at(source); });
      bufferOf[concat] = OverlayOp::create(builder, concat.getLoc(), parts[0].getType(), parts);
    }
  }
  for (OpOperand &use : terminator->getOpOperands())
    use.set(bufferOf.lookup(use.get()));
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (&op != terminator && op.use_empty())
      op.erase();
}

/// Each result of a function needs a buffer of its own, which a kernel writes.
void copyAliasedResults(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  TensorBuilder builder(terminator);
  DenseSet<Value> seen;
  for (OpOperand &use : terminator->getOpOperands())
    if (isBuffer(use.get()) || splatOf(use.get()) || !seen.insert(use.get()).second)
      use.set(builder.make<MaterializeOp>(use.get()));
}

/// The rows of a cache are stored apart from any other use of them. If only the caller reads them
/// from there, they follow the next attention, whose kernel may then store them.
void isolateAppendedRows(func::FuncOp function) {
  for (AppendOp append : llvm::to_vector(function.getOps<AppendOp>())) {
    Operation *next = append;
    while (next && append->hasOneUse() && !isa<AttentionOp>(next))
      next = next->getNextNode();
    if (next && next != append)
      append->moveAfter(next);
    append.getRowsMutable().set(TensorBuilder(append).make<MaterializeOp>(append.getRows()));
  }
}

/// A trial grouping tells which sources some kernel has at hand anyway.
Slots placeConcatenations(func::FuncOp function) {
  Slots none;
  if (function.getOps<ConcatOp>().empty())
    return none;
  Grouping trial(function, none);
  return chooseSlots(function, [&](Value value) { return trial.isComputedOnce(value); });
}

struct FuseKernels : impl::FuseKernelsPassBase<FuseKernels> {
  void runOnOperation() override {
    for (Operation &op : getOperation().getOps())
      if (isa<ContractOp, KernelOp>(op) ||
          (isa<arith::ConstantOp>(op) && !splatOf(op.getResult(0)))) {
        op.emitOpError("cannot be fused; run --rx-lower-contractions and --rx-outline-constants "
                       "first, and fuse only once");
        return signalPassFailure();
      }
    boundIndices(getOperation());
    copyAliasedResults(getOperation());
    isolateAppendedRows(getOperation());
    Slots slots = placeConcatenations(getOperation());
    boundConcatenations(getOperation(), slots);
    KernelBuilder(getOperation(), slots).run();
  }
};

} // namespace
} // namespace rx
