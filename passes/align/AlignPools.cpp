#include "Epilogue.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "rx/Analysis/Rows.h"
#include "rx/Analysis/Uses.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

namespace rx {
#define GEN_PASS_DEF_ALIGNPOOLSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr int64_t kMaxWindow = 64, kMaxDepthPerRow = 16, kMinColumns = 32;

bool uses(ArrayRef<AffineExpr> indices, ArrayRef<int64_t> labels, int64_t dimension) {
  return llvm::any_of(labels, [&](int64_t label) {
    return label < std::ssize(indices) && indices[label].isFunctionOfDim(dimension);
  });
}

/// Which element of each op's result element `i` of `windows` reads. Fails if one is read at two.
FailureOr<DenseMap<Operation *, Indices>> traceBack(ViewOp windows, ArrayRef<Operation *> ops) {
  IndexSimplifier simplifier(windows.getContext(), shapeOf(windows));
  DenseMap<Operation *, Indices> read;
  read[windows] = simplifier.simplify(TensorBuilder(windows).dims(rankOf(windows)));
  for (Operation *op : llvm::reverse(ops.drop_front())) {
    Indices at = read.at(op);
    if (auto view = dyn_cast<ViewOp>(op))
      at = simplifier.apply(view.getMap(), at);
    for (Value operand : op->getOperands())
      if (read.try_emplace(operand.getDefiningOp(), at).first->second != at &&
          llvm::is_contained(ops, operand.getDefiningOp()))
        return failure();
  }
  return read;
}

/// `contract[indices]` as a contract with `shape`. Null if an axis would index the rows and the
/// columns at once, or nothing.
Value contractAt(TensorBuilder &builder, ContractOp contract, ArrayRef<int64_t> shape,
                 const Indices &indices) {
  int64_t rank = std::ssize(shape), oldRank = rankOf(contract);
  std::array<ArrayRef<int64_t>, 2> oldLabels = {contract.getLhsLabels(), contract.getRhsLabels()};
  std::array<Shape, 2> free, labels;
  for (int side : {0, 1})
    llvm::copy_if(oldLabels[side], std::back_inserter(free[side]),
                  [&](int64_t label) { return !llvm::is_contained(oldLabels[1 - side], label); });
  for (int64_t axis : llvm::seq(rank)) {
    bool inLhs = uses(indices, oldLabels[0], axis), inRhs = uses(indices, oldLabels[1], axis);
    if ((inLhs && inRhs && (uses(indices, free[0], axis) || uses(indices, free[1], axis))) ||
        (!inLhs && !inRhs && shape[axis] > 1))
      return {};
    if (inLhs || !inRhs)
      labels[0].push_back(axis);
    if (inRhs)
      labels[1].push_back(axis);
  }

  Shape extents(shape), oldExtents = contract.getLabelExtents();
  Indices renamed = indices;
  for (int64_t label : llvm::seq<int64_t>(oldRank, std::ssize(oldExtents))) {
    renamed.push_back(builder.dim(std::ssize(extents)));
    for (int side : {0, 1})
      if (llvm::is_contained(oldLabels[side], label))
        labels[side].push_back(std::ssize(extents));
    extents.push_back(oldExtents[label]);
  }
  std::array<Value, 2> operands;
  for (int side : {0, 1}) {
    Indices axes(extents.size(), builder.getAffineConstantExpr(0));
    for (auto [axis, label] : llvm::enumerate(labels[side]))
      axes[label] = builder.getAffineDimExpr(axis);
    operands[side] = builder.view(
        contract->getOperand(side),
        llvm::map_to_vector(labels[side], [&](int64_t label) { return extents[label]; }),
        llvm::map_to_vector(oldLabels[side],
                            [&](int64_t label) { return renamed[label].replaceDims(axes); }));
  }
  Value result = builder.contract(operands[0], labels[0], operands[1], labels[1], rank);
  if (auto mask = contract->getAttrOfType<AffineMapAttr>(kMaskAttr))
    result.getDefiningOp()->setAttr(
        kMaskAttr,
        AffineMapAttr::get(mask.getValue().replaceDimsAndSymbols(renamed, {}, extents.size(), 0)));
  return result;
}

/// Loading columns window by window is slower than in order. That is made up for where windows run
/// along the innermost axis, and the depth is small beside the rows of sums that go unwritten.
bool poolingPays(ContractOp contract, const Indices &indices, int64_t lastWindowAxis) {
  Shape extents = contract.getLabelExtents();
  int64_t innermost = innermostLabelOf(contract);
  if (innermost < 0 || !indices[innermost].isFunctionOfDim(lastWindowAxis))
    return false;
  return countOf(ArrayRef(extents).drop_front(rankOf(contract))) <=
         kMaxDepthPerRow * rowsOf(contract);
}

/// view(f(contract(a, b))) => f(contract(view(a), view(b))), if nothing but `view` reads f, and
/// `pays` likes the indices at which the contract is read. Bit-exact.
void computeInOrderOf(ViewOp view, function_ref<bool(ContractOp, const Indices &)> pays) {
  std::optional<Epilogue> epilogue = Epilogue::leadingTo(view);
  if (!epilogue)
    return;
  SmallVector<Operation *> ops = llvm::to_vector(epilogue->ops);
  llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  epilogue->ops.remove(view);
  auto read = traceBack(view, ops);
  if (!epilogue->servesOnly(view) || failed(read) ||
      !pays(epilogue->contract, read->at(ops.front())))
    return;

  TensorBuilder builder(view);
  builder.setLoc(epilogue->contract.getLoc());
  Value sums = contractAt(builder, epilogue->contract, shapeOf(view), read->at(ops.front()));
  if (!sums)
    return;
  IRMapping aligned;
  aligned.map(epilogue->contract.getResult(), sums);
  for (Operation *op : llvm::drop_begin(ops)) {
    builder.setLoc(op->getLoc());
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return aligned.contains(operand) ? aligned.lookup(operand)
                                       : builder.view(operand, shapeOf(view), read->at(op));
    });
    aligned.map(op->getResult(0), isa<ViewOp>(op) ? operands[0] : builder.reapply(op, operands));
  }
  view.replaceAllUsesWith(aligned.lookup(view.getResult()));
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

/// Where windows do not overlap, this makes each one's sums neighbours in a tile, and its epilogue
/// pools them.
void align(ReduceOp pool) {
  auto windows = pool.getSource().getDefiningOp<ViewOp>();
  if (!windows || !windows->hasOneUse() || pool.getAxes().empty() ||
      pool.getAxes().front() != rankOf(pool) || pool.getReducedCount() > kMaxWindow)
    return;
  computeInOrderOf(windows, [&](ContractOp contract, const Indices &indices) {
    return poolingPays(contract, indices, rankOf(windows) - 1);
  });
}

/// A transpose that makes a product's rows its innermost axis would scatter the epilogue's stores,
/// and so ends the epilogue. Unless a contraction reads it, rows and columns trade places instead.
void alignTranspose(ViewOp view) {
  if (rankOf(view) < 2 || shapeOf(view).back() < kMinColumns ||
      countOf(view) != countOf(view.getSource()) ||
      !llvm::any_of(view->getUsers(), [](Operation *user) {
        return isElementwise(user) || isa<ReduceOp, func::ReturnOp>(user);
      }))
    return;
  computeInOrderOf(view, [&](ContractOp contract, const Indices &indices) {
    // Only columns share the elements of overlapping windows.
    if (llvm::any_of(contract->getOperands(), [](Value operand) {
          auto windows = operand.getDefiningOp<ViewOp>();
          return windows && countOf(windows) > countOf(windows.getSource());
        }))
      return false;
    int64_t innermost = innermostLabelOf(contract);
    return !uses(indices,
                 llvm::is_contained(contract.getLhsLabels(), innermost) ? contract.getLhsLabels()
                                                                        : contract.getRhsLabels(),
                 rankOf(view) - 1);
  });
}

/// A reduction over the filters of a transposed convolution finds them apart, with the phases
/// between. This puts the phases before them, so that they are neighbours in a tile.
void alignFilters(ReduceOp reduce) {
  std::optional<Epilogue> epilogue = Epilogue::leadingTo(reduce.getSource());
  if (!epilogue || reduce.getAxes().size() != 1)
    return;
  ContractOp contract = epilogue->contract;
  auto interleaved = dyn_cast<ViewOp>(*contract->user_begin());
  if (!contract->hasOneUse() || !interleaved ||
      shapeOf(interleaved) != shapeOf(reduce.getSource()) ||
      !(isOnlyReduced(interleaved) || isSpreadBack(reduce, countOf(interleaved))))
    return;
  TensorBuilder builder(contract);
  int64_t rank = rankOf(contract);
  ArrayRef<AffineExpr> read = interleaved.getMap().getResults();
  int64_t filter = llvm::find(read, builder.dim(reduce.getAxes()[0])) - read.begin();
  if (filter >= rank - 1 || shapeOf(contract)[filter] > kMaxCellSide)
    return;
  ArrayRef<int64_t> windowLabels = llvm::is_contained(contract.getLhsLabels(), filter)
                                       ? contract.getRhsLabels()
                                       : contract.getLhsLabels();
  auto isPhase = [&](int64_t label) {
    return label > filter && shapeOf(contract)[label] > 1 &&
           !llvm::is_contained(windowLabels, label);
  };
  // A phase follows the steps of its axis.
  if (!llvm::is_contained(windowLabels, filter + 1) || llvm::none_of(llvm::seq(rank), isPhase))
    return;
  Shape labels = llvm::to_vector<6>(llvm::seq(rank));
  std::ranges::sort(labels.begin() + filter, labels.end(), {},
                    [&](int64_t label) { return std::pair(!isPhase(label), label); });
  Shape order = invertPermutationVector(labels);
  auto indices = llvm::map_to_vector<6>(order, [&](int64_t axis) { return builder.dim(axis); });
  if (Value moved =
          contractAt(builder, contract, applyPermutation(shapeOf(contract), labels), indices)) {
    contract.replaceAllUsesWith(builder.transpose(moved, order));
    contract.erase();
  }
}

struct AlignPools : impl::AlignPoolsPassBase<AlignPools> {
  void runOnOperation() override {
    composeViews(getOperation());
    getOperation().walk(align);
    getOperation().walk(alignFilters);
    getOperation().walk(alignTranspose);
    composeViews(getOperation());
  }
};

} // namespace
} // namespace rx
