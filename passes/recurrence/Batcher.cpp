#include "Batcher.h"

#include "rx/Analysis/IndexSimplifier.h"

#include "llvm/Support/SaveAndRestore.h"

namespace rx {

constexpr int kMostDepth = 64;

static Shape withSteps(const Series &series, int64_t steps) {
  Shape shape = {steps};
  llvm::append_range(shape, shapeOf(series.front()));
  return shape;
}

bool areAlike(Operation *a, Operation *b) {
  return a && b && a->getName() == b->getName() && a->getNumRegions() == 0 &&
         a->getAttrDictionary() == b->getAttrDictionary() &&
         llvm::equal(a->getOperandTypes(), b->getOperandTypes()) &&
         llvm::equal(a->getResultTypes(), b->getResultTypes());
}

Operation *commonOp(const Series &series) {
  Operation *first = series.front().getDefiningOp();
  return llvm::all_of(series, [&](Value value) { return areAlike(first, value.getDefiningOp()); })
             ? first
             : nullptr;
}

Series operandsOf(const Series &series, unsigned index) {
  return llvm::map_to_vector(series,
                             [&](Value value) { return value.getDefiningOp()->getOperand(index); });
}

Value Batcher::batch(const Series &series) {
  Value &result = known[series];
  if (!result)
    result = build(series);
  return result;
}

Value Batcher::build(const Series &series) {
  Shape shape = withSteps(series, std::ssize(series));
  if (llvm::all_equal(series))
    return b.broadcast(series.front(), shape);
  if (Value slid = slide(series))
    return slid;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (Operation *op = commonOp(series); op && depth < kMostDepth)
    if (Value repeated = repeat(op, series))
      return repeated;
  hasConcatenated = true;
  auto parts = llvm::map_to_vector(
      series, [&](Value value) { return b.reshape(value, withSteps(series, 1)); });
  return b.make<ConcatOp>(typeOf(series.front()).clone(shape), parts, 0);
}

/// Views of one tensor, each the same distance from the one before, are one view.
Value Batcher::slide(const Series &series) {
  auto first = series.front().getDefiningOp<ViewOp>();
  if (!first || !llvm::all_of(series, [&](Value value) {
        auto view = value.getDefiningOp<ViewOp>();
        return view && view.getSource() == first.getSource() && !view.getGuard();
      }))
    return {};
  IndexSimplifier simplifier(b.getContext(), shapeOf(first));
  Indices at;
  for (auto [axis, start] : llvm::enumerate(first.getMap().getResults())) {
    auto distance = [&](Value value) {
      return simplifier.simplify(value.getDefiningOp<ViewOp>().getMap().getResult(axis) - start);
    };
    auto stride = dyn_cast<AffineConstantExpr>(distance(series[1]));
    for (auto [step, value] : llvm::enumerate(series))
      if (!stride || distance(value) != stride.getValue() * static_cast<int64_t>(step))
        return {};
    at.push_back(start.shiftDims(rankOf(first), 1) + b.dim(0) * stride);
  }
  return b.view(first.getSource(), withSteps(series, std::ssize(series)), at);
}

Value Batcher::repeat(Operation *op, const Series &series) {
  if (auto product = dyn_cast<ContractOp>(op); product && !op->hasAttr(kMaskAttr))
    return contract(product, series);
  if (!isElementwise(op) && !isa<ViewOp, ConcatOp, ReduceOp>(op))
    return {};
  SmallVector<Value> operands;
  for (unsigned index : llvm::seq(op->getNumOperands()))
    operands.push_back(batch(operandsOf(series, index)));
  Shape shape = withSteps(series, std::ssize(series));
  if (auto view = dyn_cast<ViewOp>(op)) {
    Indices at = {b.dim(0)}, guard;
    llvm::append_range(at, view.getMap().shiftDims(1).getResults());
    if (view.getGuard())
      llvm::append_range(guard, view.getGuard()->shiftDims(1).getResults());
    return b.view(operands[0], shape, at, guard, view.getFillAttr());
  }
  if (auto concat = dyn_cast<ConcatOp>(op))
    return b.make<ConcatOp>(concat.getType().clone(shape), operands, concat.getAxis() + 1);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return b.reduce(reduce.getKind(), operands[0],
                    llvm::map_to_vector(reduce.getAxes(), [](int64_t axis) { return axis + 1; }));
  return b.reapply(op, operands);
}

/// An operand that all steps share gets no axis for them.
Value Batcher::contract(ContractOp op, const Series &series) {
  std::array<Value, 2> operands;
  std::array<Shape, 2> labels = {Shape(op.getLhsLabels()), Shape(op.getRhsLabels())};
  for (unsigned side : {0, 1}) {
    for (int64_t &label : labels[side])
      ++label;
    Series parts = operandsOf(series, side);
    bool isShared = side == 1 && llvm::all_equal(parts);
    operands[side] = isShared ? parts.front() : batch(parts);
    if (!isShared)
      labels[side].insert(labels[side].begin(), 0);
  }
  return b.contract(operands[0], labels[0], operands[1], labels[1], rankOf(op) + 1);
}

} // namespace rx
