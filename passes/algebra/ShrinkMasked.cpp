// Law 6: a diagonal or triangular mask shrinks a contraction.
//
//   diag(a) . B => a * B        diagonal(A . B) => sum over k of A[i, k] * B[k, i]
//   tril(A . B), tril(A) . B => a concat of strips, which leave out wholly masked blocks
//
// Holds when the mask is constant and spans two labels, and either selects zero for an operand or
// hides results from every user, by selecting or by adding -inf. The mask itself stays. A skipped
// term is zero even beside an infinity or NaN, and a skipped result plus -inf is -inf.
// A diagonal pays at once. Strips pay only where FLOPs far outweigh bytes: each is a launch, and
// joining them is another pass over the result. A mask in the epilogue needs none: tiles skip.

#include "Masks.h"
#include "Product.h"

#include "rx/IR/Ranged.h"
#include "rx/Passes/Algebra.h"

namespace rx {
#define GEN_PASS_DEF_SHRINKMASKEDPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

/// Four strips keep 5/8 of a triangle's square. Their edges fall on those of the largest tiles.
constexpr int64_t kStrips = 4, kAlignment = 256;
/// Strips fill a GPU less well than the whole, which the cost model does not see.
constexpr double kMaxShareOfTime = 0.8;

/// A contraction as two reads over the domain of its labels.
struct Terms {
  Domain domain;
  Read lhs, rhs;

  /// Reads `index` for label `label`.
  void substitute(int64_t label, AffineExpr index) {
    for (AffineExpr &own : llvm::concat<AffineExpr>(lhs.indices, rhs.indices))
      own = own.replace(getAffineDimExpr(label, domain.context), index);
  }

  void narrow(int64_t label, Run run) {
    substitute(label, getAffineDimExpr(label, domain.context) + run.begin);
    domain.extents[label] = run.end - run.begin;
  }
};

/// The `column - row` of every term that `mask` keeps, if they all agree.
std::optional<int64_t> diagonalOf(const Mask &mask) {
  std::optional<int64_t> offset;
  for (auto [row, run] : llvm::enumerate(mask.runs)) {
    if (run.empty())
      continue;
    int64_t own = run.begin - static_cast<int64_t>(row);
    if (run.end != run.begin + 1 || own != offset.value_or(own))
      return std::nullopt;
    offset = own;
  }
  return offset;
}

Value buildDiagonal(TensorBuilder &builder, Terms terms, const Mask &mask, int64_t offset) {
  const Domain &domain = terms.domain;
  AffineExpr column = builder.dim(mask.row) + offset;
  terms.substitute(mask.column, column);
  Read lhs = domain.clip(terms.lhs), rhs = domain.clip(terms.rhs);
  DimSet summed = domain.reducedDims().reset(mask.column) & domain.dimsOf(lhs);
  Compact part{{}, listOf(domain.dimsOf(lhs) | domain.dimsOf(rhs))};
  if (summed.any())
    part = buildContraction(builder, domain, lhs, rhs, summed);
  else
    part.value = builder.make<arith::MulFOp>(domain.build(builder, lhs, part.axes),
                                             domain.build(builder, rhs, part.axes));
  AffineExpr above = builder.dim(mask.column) - column;
  return domain.spread(builder, part.value, part.axes,
                       mask.column < domain.kept ? Indices{above, -above} : Indices{});
}

struct Strip {
  Run rows, columns;
};

SmallVector<Strip> stripsOf(const Mask &mask, int64_t width, int64_t alignment) {
  auto alignUp = [&](int64_t index) {
    return llvm::divideCeilSigned(index, alignment) * alignment;
  };
  int64_t height = std::ssize(mask.runs), step = alignUp(llvm::divideCeilSigned(height, kStrips));
  SmallVector<Strip> strips;
  for (int64_t top = 0; top < height; top += step) {
    Run rows{top, std::min(top + step, height)}, columns;
    for (int64_t row : llvm::seq(rows.begin, rows.end))
      columns = columns.join(mask.runs[row]);
    strips.push_back({rows, columns.empty() ? Run{}
                                            : Run{columns.begin / alignment * alignment,
                                                  std::min(alignUp(columns.end), width)}});
  }
  return strips;
}

Value buildStrip(TensorBuilder &builder, Terms terms, const Mask &mask, Strip strip) {
  terms.narrow(mask.row, strip.rows);
  Domain whole = terms.domain;
  Shape axes = listOf(whole.keptDims());
  if (strip.columns.empty())
    return builder.splat(whole.extentsOf(axes), builder.scalar(elementOf(terms.lhs.source), 0));
  terms.narrow(mask.column, strip.columns);
  Compact part =
      buildContraction(builder, terms.domain, terms.lhs, terms.rhs, terms.domain.reducedDims());
  Indices indices = llvm::map_to_vector<6>(part.axes, [&](int64_t axis) {
    return builder.dim(axis) - (axis == mask.column ? strip.columns.begin : 0);
  });
  return whole.build(builder, whole.clip({part.value, indices}), axes);
}

/// Whether `mask` will be an edge through the rows and columns of a matmul, in its epilogue.
bool becomesEdge(ContractOp op, const Terms &terms, const Mask &mask) {
  const Domain &domain = terms.domain;
  DimSet sides = (domain.dimsOf(terms.lhs) ^ domain.dimsOf(terms.rhs)) & domain.keptDims();
  if (!elementOf(op).isF32() || op->getParentOfType<ModuleOp>()->hasAttr(kBucketAttr) ||
      sides.count() != 2 || !sides[mask.row] || !sides[mask.column])
    return false;
  Operation *last = op;
  while (last->hasOneUse() && (last == op || isElementwise(last)))
    last = *last->user_begin();
  auto view = dyn_cast<ViewOp>(last);
  // A reader that composes with the view would take it into its own kernel.
  return view && view.getGuard() && view.getMap().isIdentity() &&
         llvm::none_of(view->getUsers(), llvm::IsaPred<ContractOp, ViewOp>);
}

/// Returns whether `op` was replaced.
bool shrink(Graph &graph, ContractOp op, const Terms &terms, const Mask &mask, StringRef place) {
  Trial trial(graph, op);
  if (std::optional<int64_t> offset = diagonalOf(mask)) {
    trial.propose(buildDiagonal(trial, terms, mask, *offset));
    return trial.commitIfPays("a diagonal mask on " + place + " makes two axes one");
  }
  int64_t width = terms.domain.extents[mask.column];
  SmallVector<Strip> strips = stripsOf(mask, width, graph.force ? 1 : kAlignment);
  auto isWhole = [&](Strip strip) { return strip.columns.end - strip.columns.begin == width; };
  if (mask.row >= terms.domain.kept || llvm::all_of(strips, isWhole))
    return false;
  if (!graph.force && becomesEdge(op, terms, mask)) {
    graph.decline(op, "the product's tiles skip what the mask on " + place + " hides");
    return false;
  }
  auto parts = llvm::map_to_vector(
      strips, [&](Strip strip) { return buildStrip(trial, terms, mask, strip); });
  trial.propose(buildConcat(trial, parts, mask.row));
  // A concat reads every source for each element that it stores.
  trial.after.bytes += (std::ssize(strips) + 1) * bytesOf(op.getResult());
  if (!graph.force && trial.pays() && trial.after.time() > kMaxShareOfTime * trial.before.time()) {
    graph.decline(op, "strips along the mask on " + place + " would save too little");
    return false;
  }
  return trial.commitIfPays("a mask on " + place + " leaves " + Twine(strips.size()) + " strips");
}

void shrinkMasked(Graph &graph, Masks &masks, ContractOp op) {
  Terms terms{Domain::of(op)};
  std::tie(terms.lhs, terms.rhs) = terms.domain.enter(op, terms.domain.readAll(op).indices);
  if (terms.domain.isHuge())
    return;
  std::pair<std::optional<Mask>, StringRef> candidates[] = {
      {masks.onResult(terms.domain, op), "the result"},
      {masks.onOperand(terms.domain, terms.lhs), "an operand"},
      {masks.onOperand(terms.domain, terms.rhs), "an operand"}};
  // A diagonal saves more than any strips.
  for (bool isDiagonal : {true, false})
    for (const auto &[mask, place] : candidates)
      if (mask && diagonalOf(*mask).has_value() == isDiagonal &&
          shrink(graph, op, terms, *mask, place))
        return;
}

struct ShrinkMasked : impl::ShrinkMaskedPassBase<ShrinkMasked> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "shrink-masked", force);
    Masks masks(graph);
    graph.forEachOp(Graph::Order::ProducersFirst, [&](Operation *op) {
      auto contract = dyn_cast<ContractOp>(op);
      if (contract && isa<FloatType>(elementOf(contract)) && !graph.isConstant(contract))
        shrinkMasked(graph, masks, contract);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
