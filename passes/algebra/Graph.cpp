#include "Graph.h"

#include "rx/Analysis/Cost.h"
#include "rx/Passes/Algebra.h"

#include "mlir/IR/Remarks.h"
#include "llvm/ADT/SetVector.h"

namespace rx::algebra {

/// A large GPU does about 100 TFLOP/s at fp32 accuracy, moves 3 TB/s and starts a kernel in 1 us.
static constexpr double kFlopsPerByte = 32, kBytesPerLaunch = 3e6;
/// Work on weights may cost as much as this many calls, and make tensors of this size freely.
static constexpr int64_t kCallsToRepay = 4096, kSmallWeightBytes = 16 << 20;
/// Forced rewrites may compound, as along a chain of convolutions.
static constexpr int64_t kMaxForcedFlops = 1 << 26;
static constexpr double kLargestModerate = 0x1p48;

double Cost::time() const {
  return static_cast<double>(bytes) + static_cast<double>(flops) / kFlopsPerByte +
         static_cast<double>(launches) * kBytesPerLaunch;
}

static bool hasFixedElements(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() && tensor.getNumElements() > 0;
}

/// The laws reason about fixed sizes, and may walk from any op of a function to any other.
static bool isRewritable(func::FuncOp function) {
  return function.getBody().hasOneBlock() && llvm::all_of(function.front(), [](Operation &op) {
           auto isFixed = [](Type type) {
             auto tensor = dyn_cast<RankedTensorType>(type);
             return tensor && tensor.hasStaticShape();
           };
           return llvm::all_of(op.getOperandTypes(), isFixed) &&
                  llvm::all_of(op.getResultTypes(), isFixed);
         });
}

Graph::Graph(ModuleOp module, StringRef law, bool force) : force(force), module(module), law(law) {
  if (auto earlier = module->getAttrOfType<ArrayAttr>(kRewritesAttr))
    for (auto entry : llvm::make_filter_range(earlier, llvm::IsaPred<DictionaryAttr>))
      addEntry(cast<DictionaryAttr>(entry));
}

Graph::~Graph() {
  for (Operation *op : buried)
    op->destroy();
  if (!entries.empty())
    module->setAttr(kRewritesAttr, ArrayAttr::get(module.getContext(), entries));
}

void Graph::forEachOp(Order order, function_ref<void(Operation *)> visit) {
  for (auto function : llvm::make_filter_range(module.getOps<func::FuncOp>(), isRewritable))
    for (Operation &op : function.front()) {
      if (op.getNumResults() != 1)
        continue;
      // In this order, no query recurses far.
      if (isConstant(op.getResult(0)))
        widenedWeights.contains(op.getResult(0));
      if (hasFixedElements(op.getResult(0).getType()) &&
          llvm::all_of(op.getOperandTypes(), hasFixedElements))
        worklist.push_back(&op);
    }
  if (order == Order::UsersFirst)
    std::ranges::reverse(worklist);
  revisitsLeft = std::ssize(worklist);
  while (!worklist.empty()) {
    Operation *op = worklist.front();
    worklist.pop_front();
    if (op->getBlock() && !op->use_empty())
      visit(op);
  }
}

void Graph::revisit(Operation *op) {
  if (revisitsLeft-- > 0)
    worklist.push_front(op);
}

bool Graph::isConstant(Value value) {
  if (auto known = constants.find(value); known != constants.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  bool result =
      op && llvm::all_of(op->getOperands(), [&](Value operand) { return isConstant(operand); });
  return constants[value] = result;
}

template <class Commutative, class Inverse>
static WithConstant matchWithConstant(Graph &graph, Operation *op) {
  if (!isa_and_nonnull<Commutative, Inverse>(op))
    return {};
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  if (isa<Commutative>(op) && graph.isConstant(lhs))
    std::swap(lhs, rhs);
  return !graph.isConstant(lhs) && graph.isConstant(rhs) ? WithConstant{lhs, rhs} : WithConstant{};
}

WithConstant Graph::matchShift(Operation *op) {
  return matchWithConstant<arith::AddFOp, arith::SubFOp>(*this, op);
}

WithConstant Graph::matchScale(Operation *op) {
  return matchWithConstant<arith::MulFOp, arith::DivFOp>(*this, op);
}

bool Graph::isModerate(Value scale) {
  Range range = ranges.of(scale);
  return !range.mayBeNan && range.largest() <= kLargestModerate &&
         range.smallest >= 1 / kLargestModerate;
}

bool feedsRounding(Operation *op) {
  return llvm::any_of(
      op->getUsers(),
      llvm::IsaPred<math::FloorOp, math::CeilOp, math::RoundOp, math::RoundEvenOp, math::TruncOp,
                    arith::FPToSIOp, arith::FPToUIOp, arith::CmpFOp, arith::RemFOp>);
}

/// A read through views finds what it repeats in a cache.
static int64_t distinctBytesOf(Value value) {
  int64_t bytes = bytesOf(value);
  while (auto view = value.getDefiningOp<ViewOp>())
    bytes = std::min(bytes, bytesOf(value = view.getSource()));
  return splatOf(value) || countOf(value) == 1 ? 0 : bytes;
}

Cost Graph::costOf(ArrayRef<Operation *> ops) {
  Cost cost;
  for (Operation *op : ops) {
    if (op->getNumOperands() == 0 || isa<ViewOp>(op))
      continue;
    Value result = op->getResult(0);
    int64_t read = 0, weightsRead = 0;
    for (Value operand : op->getOperands()) {
      read += distinctBytesOf(operand);
      weightsRead += isConstant(operand) ? distinctBytesOf(operand) : 0;
    }
    if (isConstant(result)) {
      cost.preparedFlops += flopsOf(op);
      cost.inflatesWeights |= bytesOf(result) > std::max(kSmallWeightBytes, 4 * read);
      cost.inflatesWeights |= llvm::any_of(op->getOperands(), [&](Value operand) {
        return widenedWeights.contains(operand) && 4 * bytesOf(result) > distinctBytesOf(operand);
      });
      continue;
    }
    cost.flops += flopsOf(op);
    if (!isa<ContractOp, ReduceOp>(op)) {
      // It fuses into a neighbour.
      cost.bytes += weightsRead;
      continue;
    }
    // A reduce has no tiles in which overlapping windows could share a load.
    cost.bytes += (isa<ReduceOp>(op) ? bytesOf(op->getOperand(0)) : read) + bytesOf(result);
    ++cost.launches;
  }
  return cost;
}

void Graph::bury(Operation *op) {
  op->dropAllReferences();
  op->remove();
  buried.push_back(op);
}

/// A law runs more than once, and one node may be many ops. Each node keeps one entry for a law:
/// its first rewrite, or else its first near miss.
bool Graph::addEntry(DictionaryAttr entry) {
  auto hasFired = [](Attribute attribute) {
    return cast<DictionaryAttr>(attribute).get("fired") ==
           BoolAttr::get(attribute.getContext(), true);
  };
  auto [place, isNew] = entryOf.try_emplace({entry.get("law"), entry.get("node")}, entries.size());
  if (isNew)
    entries.push_back(entry);
  else if (hasFired(entry) && !hasFired(entries[place->second]))
    entries[place->second] = entry;
  else
    return false;
  return true;
}

void Graph::decline(Operation *op, const Twine &reason) { record(op, reason, {}, {}, false); }

void Graph::record(Operation *op, const Twine &detail, Cost before, Cost after, bool fired) {
  Builder builder(op);
  auto name = op->getLoc()->findInstanceOf<NameLoc>();
  StringAttr node = name ? name.getName() : op->getName().getIdentifier();
  DictionaryAttr entry = builder.getDictionaryAttr({
      {"law", builder.getStringAttr(law)},
      {"node", builder.getStringAttr(node.getValue())},
      {"detail", builder.getStringAttr(detail)},
      {"flops_before", builder.getI64IntegerAttr(before.flops)},
      {"flops_after", builder.getI64IntegerAttr(after.flops)},
      {"bytes_before", builder.getI64IntegerAttr(before.bytes)},
      {"bytes_after", builder.getI64IntegerAttr(after.bytes)},
      {"fired", builder.getBoolAttr(fired)},
  });
  if (!addEntry(entry))
    return;
  auto options = remark::RemarkOpts::name(law).category("rx-algebra");
  (fired ? remark::passed(op->getLoc(), options) : remark::missed(op->getLoc(), options))
      << remark::metric("detail", detail.str()) << remark::metric("flops_before", before.flops)
      << remark::metric("flops_after", after.flops) << remark::metric("bytes_before", before.bytes)
      << remark::metric("bytes_after", after.bytes);
}

Trial::Trial(Graph &graph, Operation *anchor)
    : TensorBuilder(anchor), graph(graph), anchor(anchor), previous(anchor->getPrevNode()) {}

Trial::~Trial() {
  if (!isCommitted)
    for (Operation *op : builtOps())
      graph.bury(op);
}

/// Users come before their producers.
SmallVector<Operation *> Trial::builtOps() const {
  SmallVector<Operation *> ops;
  for (Operation *op = anchor->getPrevNode(); op != previous; op = op->getPrevNode())
    ops.push_back(op);
  return ops;
}

void Trial::propose(ValueRange old, ValueRange fresh) {
  replaced = llvm::to_vector(old);
  replacements = llvm::to_vector(fresh);
  DenseSet<Value> wanted(fresh.begin(), fresh.end());
  auto isReplacement = [&](Operation *op) { return wanted.contains(op->getResult(0)); };
  for (Operation *op : builtOps())
    if (op->use_empty() && !isReplacement(op))
      graph.bury(op);
    else
      added.push_back(op);

  llvm::SetVector<Operation *> dead;
  for (Value value : old)
    dead.insert(value.getDefiningOp());
  for (size_t i = 0; i < dead.size(); ++i)
    for (Value operand : dead[i]->getOperands()) {
      Operation *producer = operand.getDefiningOp();
      if (producer && !dead.contains(producer) && producer->getNumResults() == 1 &&
          !isReplacement(producer) &&
          llvm::all_of(producer->getUsers(), [&](Operation *user) { return dead.contains(user); }))
        dead.insert(producer);
    }
  llvm::append_range(dying, dead);
  before = graph.costOf(dying);
  after = graph.costOf(added);
}

bool Trial::pays() const {
  return after.time() < before.time() && !after.inflatesWeights &&
         after.preparedFlops / kCallsToRepay <=
             std::max(before.flops, before.bytes) + kSmallWeightBytes;
}

bool Trial::isWanted() const {
  return pays() || (graph.force && std::max(after.flops, after.preparedFlops) <=
                                       std::max(before.flops, kMaxForcedFlops));
}

bool Trial::commitIfPays(const Twine &detail) {
  if (isWanted())
    commit(detail);
  else
    graph.record(anchor, "would not pay: " + detail, before, after, false);
  return isCommitted;
}

void Trial::commit(const Twine &detail) {
  if (!detail.isTriviallyEmpty())
    graph.record(anchor, detail, before, after, true);
  for (auto [old, fresh] : llvm::zip_equal(replaced, replacements))
    old.replaceAllUsesWith(fresh);
  for (Operation *op : dying)
    graph.bury(op);
  isCommitted = true;
}

} // namespace rx::algebra
