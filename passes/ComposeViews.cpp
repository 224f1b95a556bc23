#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace rx {
#define GEN_PASS_DEF_COMPOSEVIEWSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

Indices guardOf(ViewOp view) {
  return view.getGuard() ? Indices(view.getGuard()->getResults()) : Indices();
}

/// view(view(x, f), g) => view(x, f . g)
/// Holds unless both have guards and their fill values differ.
LogicalResult composeWithSource(ViewOp outer, PatternRewriter &rewriter) {
  auto inner = outer.getSource().getDefiningOp<ViewOp>();
  if (!inner || !outer.getType().hasStaticShape())
    return rewriter.notifyMatchFailure(outer, "source is not a view of fixed size");
  if (outer.getGuard() && inner.getGuard() && outer.getFill() != inner.getFill())
    return rewriter.notifyMatchFailure(outer, "fill values differ");
  IndexSimplifier simplifier(outer.getContext(), shapeOf(outer));
  Indices indices = simplifier.apply(inner.getMap(), outer.getMap().getResults());
  Indices guard = guardOf(outer);
  if (inner.getGuard())
    guard.append(simplifier.apply(*inner.getGuard(), outer.getMap().getResults()));
  if (isTooLongToCompose(indices) || isTooLongToCompose(guard))
    return rewriter.notifyMatchFailure(outer, "composed indices are too long");
  TypedAttr fill = outer.getGuard() ? outer.getFillAttr() : inner.getFillAttr();
  TensorBuilder builder(outer);
  builder.setListener(rewriter.getListener());
  rewriter.replaceOp(outer, builder.view(inner.getSource(), shapeOf(outer), indices,
                                         simplifier.simplifyGuard(guard), fill));
  return success();
}

/// view(concat(a, b), f) => view(b, f - size of a), where f stays inside b.
LogicalResult readOneSource(ViewOp view, PatternRewriter &rewriter) {
  auto concat = view.getSource().getDefiningOp<ConcatOp>();
  if (!concat || !view.getType().hasStaticShape() || !concat.getType().hasStaticShape())
    return rewriter.notifyMatchFailure(view, "source is not a concatenation of fixed size");
  Indices indices(view.getMap().getResults());
  AffineExpr &index = indices[concat.getAxis()];
  Interval range = IndexSimplifier(view.getContext(), shapeOf(view)).rangeOf(index);
  int64_t start = 0;
  for (Value source : concat.getSources()) {
    int64_t end = start + shapeOf(source)[concat.getAxis()];
    if (range.min >= start && range.max < end) {
      TensorBuilder builder(view);
      builder.setListener(rewriter.getListener());
      index = index - start;
      rewriter.replaceOp(
          view, builder.view(source, shapeOf(view), indices, guardOf(view), view.getFillAttr()));
      return success();
    }
    start = end;
  }
  return rewriter.notifyMatchFailure(view, "may read several sources");
}

/// concat(c, x, c) => x padded with c, where every element of c is the same.
LogicalResult padWithConstantSources(ConcatOp concat, PatternRewriter &rewriter) {
  Value inside;
  TypedAttr fill;
  int64_t axis = concat.getAxisAttr().getInt(), start = 0;
  for (Value source : concat.getSources()) {
    TypedAttr own = splatOf(source);
    if (own ? fill && fill != own : bool(inside))
      return rewriter.notifyMatchFailure(concat, "has two fill values, or two other sources");
    if (own)
      fill = own;
    else
      inside = source;
    start += inside ? 0 : shapeOf(source)[axis];
  }
  if (!inside || !fill || !concat.getType().hasStaticShape())
    return rewriter.notifyMatchFailure(concat, "is no padding of fixed size");
  TensorBuilder builder(concat);
  builder.setListener(rewriter.getListener());
  Indices indices = builder.dims(rankOf(concat));
  AffineExpr index = indices[axis] = indices[axis] - start;
  rewriter.replaceOp(concat, builder.view(inside, shapeOf(concat), indices,
                                          {index, shapeOf(inside)[axis] - 1 - index}, fill));
  return success();
}

/// `value[indices]` as a read of what lies beneath its slices and transposes.
Value readBeneathSlices(Value value, Indices &indices) {
  auto isLinear = [](AffineExpr index) {
    return llvm::all_of(LinearForm::of(index).terms,
                        [](LinearForm::Term term) { return isa<AffineDimExpr>(term.atom); });
  };
  for (auto view = value.getDefiningOp<ViewOp>();
       view && !view.getGuard() && llvm::all_of(view.getMap().getResults(), isLinear);
       view = value.getDefiningOp<ViewOp>()) {
    indices = llvm::map_to_vector<6>(view.getMap().getResults(),
                                     [&](AffineExpr index) { return index.replaceDims(indices); });
    value = view.getSource();
  }
  return value;
}

/// concat(view(x, f), view(x, f + c)) => view(x, f, plus c from where the second source starts)
/// A roll is such a concatenation. Each source costs a division, so there may be only a few.
void joinSlices(ConcatOp concat) {
  constexpr size_t kMaxSlices = 4;
  if (!concat.getType().hasStaticShape() || countOf(concat) == 0 ||
      concat.getSources().size() > kMaxSlices)
    return;
  TensorBuilder builder(concat);
  IndexSimplifier simplifier(concat.getContext(), shapeOf(concat));
  int64_t axis = concat.getAxisAttr().getInt(), extent = shapeOf(concat)[axis], start = 0;
  Value base;
  Indices joined, previous;
  for (Value source : concat.getSources()) {
    Indices indices = builder.dims(rankOf(concat));
    indices[axis] = indices[axis] - start;
    Value own = readBeneathSlices(source, indices);
    if (!base) {
      base = own;
      joined = previous = indices;
    }
    if (own != base)
      return;
    AffineExpr hasStarted = (builder.dim(axis) + extent - start).floorDiv(extent);
    for (auto [total, index, before] : llvm::zip_equal(joined, indices, previous)) {
      AffineExpr jump = simplifier.simplify(index - before);
      if (!isa<AffineConstantExpr>(jump))
        return;
      total = total + hasStarted * jump;
    }
    previous = indices;
    start += shapeOf(source)[axis];
  }
  concat.replaceAllUsesWith(builder.view(base, shapeOf(concat), simplifier.simplify(joined)));
  concat.erase();
}

/// Uses the ranges of a view's axes to remove divisions, remainders and guards.
LogicalResult simplifyIndices(ViewOp view, PatternRewriter &rewriter) {
  if (!view.getType().hasStaticShape() || !typeOf(view.getSource()).hasStaticShape())
    return rewriter.notifyMatchFailure(view, "size is not fixed");
  TensorBuilder builder(view);
  builder.setListener(rewriter.getListener());
  IndexSimplifier simplifier(view.getContext(), shapeOf(view));
  Indices guard = simplifier.simplifyGuard(guardOf(view));
  bool neverHolds = guard.size() == 1 && isa<AffineConstantExpr>(guard[0]);
  if (view.getGuard() && (neverHolds || countOf(view.getSource()) == 0)) {
    rewriter.replaceOp(view, builder.splat(shapeOf(view), view.getFillAttr()));
    return success();
  }
  Indices indices = simplifier.simplify(view.getMap().getResults());
  if (guard.empty() && view.getType() == view.getSource().getType() &&
      indices == simplifier.simplify(builder.dims(rankOf(view)))) {
    rewriter.replaceOp(view, view.getSource());
    return success();
  }
  if (indices == view.getMap().getResults() && guard == guardOf(view))
    return rewriter.notifyMatchFailure(view, "already simple");
  rewriter.replaceOp(
      view, builder.view(view.getSource(), shapeOf(view), indices, guard, view.getFillAttr()));
  return success();
}

/// Takes element 0 along `axis` of `operand`, and forgets its label.
void dropAxis(TensorBuilder &builder, Value &operand, Shape &labels, int64_t axis) {
  Shape shape(shapeOf(operand));
  shape.erase(shape.begin() + axis);
  labels.erase(labels.begin() + axis);
  Indices indices = builder.dims(std::ssize(shape));
  indices.insert(indices.begin() + axis, builder.getAffineConstantExpr(0));
  operand = builder.view(operand, shape, indices);
}

/// An operand that repeats along a batch axis does not need that axis, and then the other
/// operand's rows grow by it. A sum over one element is that element.
LogicalResult dropRepeatedAxes(ContractOp op, PatternRewriter &rewriter) {
  if (!op.getType().hasStaticShape() || llvm::is_contained(op.getLabelExtents(), 0))
    return rewriter.notifyMatchFailure(op, "size is not fixed, or is zero");
  if (op->hasAttr(kMaskAttr))
    return rewriter.notifyMatchFailure(op, "its mask names every label");
  TensorBuilder builder(op);
  builder.setListener(rewriter.getListener());
  std::array<Value, 2> operands = {op.getLhs(), op.getRhs()};
  std::array<Shape, 2> labels = {Shape(op.getLhsLabels()), Shape(op.getRhsLabels())};
  for (int side : {1, 0})
    for (auto [axis, label] : llvm::enumerate(labels[side])) {
      const int64_t *twin = llvm::find(labels[1 - side], label);
      bool isSummed = label >= rankOf(op);
      if (twin == labels[1 - side].end() || !repeatsAlong(operands[side], axis) ||
          (isSummed && shapeOf(operands[side])[axis] != 1))
        continue;
      if (isSummed)
        dropAxis(builder, operands[1 - side], labels[1 - side], twin - labels[1 - side].begin());
      dropAxis(builder, operands[side], labels[side], static_cast<int64_t>(axis));
      Value smaller = builder.contract(operands[0], labels[0], operands[1], labels[1], rankOf(op));
      smaller.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
      rewriter.replaceOp(op, smaller);
      return success();
    }
  return rewriter.notifyMatchFailure(op, "no operand repeats");
}

/// An empty result needs no work, and an empty sum is its identity.
struct RemoveEmptyWork : RewritePattern {
  explicit RemoveEmptyWork(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), 2, context) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    auto isEmpty = [](Value value) {
      auto type = dyn_cast<RankedTensorType>(value.getType());
      return type && llvm::is_contained(type.getShape(), 0);
    };
    if (op->getNumResults() != 1 || op->getNumOperands() == 0 || isa<KernelOp, MaterializeOp>(op) ||
        !isMemoryEffectFree(op))
      return failure();
    Value result = op->getResult(0);
    if (!isEmpty(result) && !(isa<ReduceOp, ContractOp>(op) && isEmpty(op->getOperand(0))))
      return failure();
    auto reduce = dyn_cast<ReduceOp>(op);
    TypedAttr value = identityOf(reduce ? reduce.getKind() : Combiner::Add, elementOf(result));
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, DenseElementsAttr::get(typeOf(result), Attribute(value)));
    return success();
  }
};

struct ComposeViews : impl::ComposeViewsPassBase<ComposeViews> {
  void runOnOperation() override { composeViews(getOperation()); }
};

} // namespace

bool repeatsAlong(Value value, unsigned axis) {
  auto view = value.getDefiningOp<ViewOp>();
  return shapeOf(value)[axis] == 1 || splatOf(value) ||
         (view && !view.getMap().isFunctionOfDim(axis) &&
          !(view.getGuard() && view.getGuard()->isFunctionOfDim(axis)));
}

void composeViews(Operation *root) {
  // Slices are recognised only until they are composed with a reshape.
  root->walk(joinSlices);
  RewritePatternSet patterns(root->getContext());
  populateViewPatterns(patterns);
  // Not converging leaves correct IR. Our regions have one block, and so nothing to simplify.
  (void)applyPatternsGreedily(
      root, std::move(patterns),
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
}

void populateViewPatterns(RewritePatternSet &patterns) {
  patterns.add<RemoveEmptyWork>(patterns.getContext());
  patterns.add(composeWithSource);
  patterns.add(readOneSource);
  patterns.add(padWithConstantSources);
  patterns.add(simplifyIndices);
  patterns.add(dropRepeatedAxes);
}

} // namespace rx
