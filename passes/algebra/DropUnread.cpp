// Law 5: the part of a result that nothing reads is not computed.
//
//   slice(f(x)) => f(slice(x)), for elementwise ops, contractions and reductions
//
// Holds bit for bit when every user is a view; the slice is the least strided box around all that
// they read. Pays when that is at most three quarters of the result: trimming an edge saves
// little, and may spoil the alignment of rows.

#include "Graph.h"

#include "rx/Passes/Algebra.h"

#include <numeric>

namespace rx {
#define GEN_PASS_DEF_DROPUNREADPASS
#include "rx/Passes/Algebra.h.inc"

namespace algebra {
namespace {

/// The indices `first + step * i`, up to `last`.
struct Span {
  int64_t first, last, step;
  int64_t count() const { return (last - first) / step + 1; }
};

/// A span that holds all that `views` read along `axis`.
Span spanOf(ArrayRef<ViewOp> views, int64_t axis, int64_t extent) {
  Span span{extent - 1, 0, 0};
  std::optional<int64_t> anchor;
  for (ViewOp view : views) {
    AffineExpr index = view.getMap().getResult(axis);
    Interval range = Domain::of(view).simplifier().rangeOf(index);
    span.first = std::min(span.first, std::max<int64_t>(range.min, 0));
    span.last = std::max(span.last, std::min(range.max, extent - 1));
    LinearForm form = LinearForm::of(index);
    anchor = anchor.value_or(form.constant);
    span.step = std::gcd(span.step, form.constant - *anchor);
    for (LinearForm::Term term : form.terms)
      span.step = std::gcd(span.step, term.factor);
  }
  span.step = std::max<int64_t>(span.step, 1);
  span.first += llvm::mod(*anchor - span.first, span.step);
  return span.first <= span.last ? span : Span{0, extent - 1, 1};
}

/// The part of `value` in `spans`. It reads through views, so that their source sees it as a user.
Value slice(TensorBuilder &builder, Value value, ArrayRef<std::optional<Span>> spans) {
  Domain domain = Domain::of(value);
  Read read{value, builder.dims(rankOf(value))};
  for (auto [span, extent, index] : llvm::zip_equal(spans, domain.extents, read.indices))
    if (span) {
      extent = span->count();
      index = index * span->step + span->first;
    }
  return domain.build(builder, domain.throughViews(read), listOf(domain.keptDims()));
}

/// The part of the result of `op` in `spans`.
Value computePart(TensorBuilder &builder, Operation *op, ArrayRef<std::optional<Span>> spans) {
  if (auto contract = dyn_cast<ContractOp>(op)) {
    auto operand = [&](Value value, ArrayRef<int64_t> labels) {
      return slice(builder, value, llvm::map_to_vector(labels, [&](int64_t label) {
                     return label < std::ssize(spans) ? spans[label] : std::nullopt;
                   }));
    };
    Value lhs = operand(contract.getLhs(), contract.getLhsLabels());
    Value rhs = operand(contract.getRhs(), contract.getRhsLabels());
    return builder.contract(lhs, contract.getLhsLabels(), rhs, contract.getRhsLabels(),
                            rankOf(contract));
  }
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    SmallVector<std::optional<Span>> all(spans);
    for (int64_t axis : reduce.getAxes())
      all.insert(all.begin() + axis, std::nullopt);
    return builder.reduce(reduce.getKind(), slice(builder, reduce.getSource(), all),
                          reduce.getAxes());
  }
  return builder.reapply(op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                           return slice(builder, operand, spans);
                         }));
}

void dropUnread(Graph &graph, Operation *op) {
  Value result = op->getResult(0);
  SmallVector<ViewOp> views;
  for (Operation *user : op->getUsers()) {
    if (!isa<ViewOp>(user) || countOf(user->getResult(0)) == 0)
      return;
    views.push_back(cast<ViewOp>(user));
  }
  SmallVector<std::optional<Span>> spans;
  int64_t count = 1, total = countOf(result);
  for (int64_t axis : llvm::seq(rankOf(result))) {
    spans.emplace_back(spanOf(views, axis, shapeOf(result)[axis]));
    count *= spans.back()->count();
  }
  if (count == total || (!graph.force && count > total - total / 4))
    return;

  Trial trial(graph, op);
  Value part = computePart(trial, op, spans);
  SmallVector<Value> old, fresh;
  for (ViewOp view : views) {
    Indices indices;
    for (auto [index, span] : llvm::zip_equal(view.getMap().getResults(), spans))
      indices.push_back((index - span->first).floorDiv(span->step));
    indices = Domain::of(view).simplifier().simplify(indices);
    trial.setLoc(view.getLoc());
    old.push_back(view);
    fresh.push_back(
        trial.view(part, shapeOf(view), indices,
                   view.getGuard().value_or(AffineMap::get(op->getContext())).getResults(),
                   view.getFillAttr()));
  }
  trial.propose(old, fresh);
  if (isa<ContractOp>(op))
    trial.commit("only " + Twine(count) + " of " + Twine(total) + " results are read");
  else
    trial.commit();
}

struct DropUnread : impl::DropUnreadPassBase<DropUnread> {
  using Base::Base;
  void runOnOperation() override {
    Graph graph(getOperation(), "drop-unread", force);
    graph.forEachOp(Graph::Order::UsersFirst, [&](Operation *op) {
      if ((isElementwise(op) || isa<ContractOp, ReduceOp>(op)) &&
          !graph.isConstant(op->getResult(0)))
        dropUnread(graph, op);
    });
  }
};

} // namespace
} // namespace algebra
} // namespace rx
