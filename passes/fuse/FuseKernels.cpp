#include "Bounds.h"
#include "Grouping.h"
#include "rx/Analysis/Cost.h"
#include "rx/IR/Builder.h"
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
  explicit KernelBuilder(func::FuncOp function)
      : function(function), grouping(function), wanted(grouping.groups.size()),
        results(grouping.groups.size()) {}

  void run();

private:
  void chooseResults(int group);
  bool isCheaperToRecompute(int group, Value value);
  void requestOperands(int group, Value value, int64_t spent, DenseSet<Value> &seen);
  void build(int group, OpBuilder &builder);

  bool isLoadedBy(int group, Value value) const {
    return isBuffer(value) || (stored.contains(value) && grouping.ownerOf(value) < group);
  }

  func::FuncOp function;
  Grouping grouping;
  /// Per group: the members that later kernels read, and of those the ones that it stores.
  std::vector<SetVector<Value>> wanted;
  std::vector<SmallVector<Value>> results;
  DenseSet<Value> stored, returned;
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
    } else if (!isBuffer(operand) && seen.insert(operand).second) {
      requestOperands(group, operand, spent, seen);
    }
  }
}

/// Whether `value` follows from one full-size tensor that is in memory anyway.
bool KernelBuilder::isCheaperToRecompute(int group, Value value) {
  int64_t cost = debt.lookup(value), streams = 0;
  SetVector<Value> needed(llvm::from_range, ArrayRef(value));
  for (size_t next = 0; next < needed.size(); ++next) {
    Value part = needed[next];
    int owner = grouping.ownerOf(part);
    bool isSmall = countOf(part) * 4 <= countOf(value);
    bool isInMemory = isBuffer(part) || (owner != Grouping::kNone && owner < group) ||
                      (part != value && wanted[group].contains(part));
    if (isInMemory || (isSmall && owner == group)) {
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
      bool isView = value.getDefiningOp<ViewOp>() != nullptr;
      if ((viewsOnly && !isView) || !wanted[group].contains(value) || stored.contains(value))
        continue;
      if (!returned.contains(value) &&
          (isView || (!grouping.mustBeLoaded(value) && isCheaperToRecompute(group, value)))) {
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
    return AffineMap::get(plan.domain.size(), 0, plan.members.lookup(value), builder.getContext());
  });
  auto kernel = KernelOp::create(
      builder, location, ValueRange(results[group]).getTypes(),
      llvm::map_to_vector(inputs, [&](Value input) { return bufferOf.lookup_or(input, input); }),
      label, plan.skeleton, plan.domain, builder.getAffineMapArrayAttr(places),
      plan.cell.empty() ? nullptr : builder.getDenseI64ArrayAttr(plan.cell), DictionaryAttr(),
      IntegerAttr(), ExtentsAttr(), ExtentsAttr());
  for (auto [value, buffer] : llvm::zip(results[group], kernel.getResults()))
    bufferOf[value] = buffer;

  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&kernel.getRegion());
  IRMapping inside;
  for (Value input : inputs)
    inside.map(input, body->addArgument(input.getType(), location));
  for (Value value : computed) {
    if (auto materialize = value.getDefiningOp<MaterializeOp>())
      inside.map(value, inside.lookup(materialize.getSource()));
    else
      builder.clone(*value.getDefiningOp(), inside)->removeAttr(kLabelAttr);
  }
  YieldOp::create(builder, location, llvm::map_to_vector(results[group], [&](Value value) {
                    return inside.lookup(value);
                  }));
}

void KernelBuilder::run() {
  Operation *terminator = function.front().getTerminator();
  for (Value value : terminator->getOperands()) {
    returned.insert(value);
    wanted[grouping.ownerOf(value)].insert(value);
  }
  int count = static_cast<int>(grouping.groups.size());
  for (int group : llvm::reverse(llvm::seq(count)))
    chooseResults(group);

  OpBuilder builder(terminator);
  for (int group : llvm::seq(count))
    if (!results[group].empty())
      build(group, builder);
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

struct FuseKernels : impl::FuseKernelsPassBase<FuseKernels> {
  void runOnOperation() override {
    for (Operation &op : getOperation().getOps())
      if (isa<ContractOp, KernelOp>(op) ||
          (isa<arith::ConstantOp>(op) && !splatOf(op.getResult(0)))) {
        op.emitOpError("cannot be fused; run --rx-lower-contractions and --rx-outline-constants "
                       "first, and fuse only once");
        return signalPassFailure();
      }
    boundKernels(getOperation());
    copyAliasedResults(getOperation());
    KernelBuilder(getOperation()).run();
  }
};

} // namespace
} // namespace rx
