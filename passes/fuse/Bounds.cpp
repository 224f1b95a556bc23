#include "Bounds.h"

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"

namespace rx {

constexpr size_t kMaxConcatSources = 32;

/// concat(a, b, c, d) => concat(stored concat(a, b), stored concat(c, d))
static void nest(ConcatOp op) {
  TensorBuilder builder(op);
  while (op.getSources().size() > kMaxConcatSources) {
    SmallVector<Value> parts;
    for (ValueRange rest = op.getSources(); !rest.empty();) {
      ValueRange sources = rest.take_front(kMaxConcatSources);
      rest = rest.drop_front(sources.size());
      Shape shape(shapeOf(op));
      shape[op.getAxis()] = 0;
      for (Value source : sources)
        shape[op.getAxis()] += shapeOf(source)[op.getAxis()];
      parts.push_back(builder.make<MaterializeOp>(
          builder.make<ConcatOp>(op.getType().clone(shape), sources, op.getAxis())));
    }
    op.getSourcesMutable().assign(parts);
  }
}

/// Views that do not cancel can double an index's length each.
void boundIndices(func::FuncOp function) {
  // For each value, the longest indices at which computing it would read a buffer.
  DenseMap<Value, Indices> longest;
  for (Operation &op : function.front().without_terminator()) {
    Indices indices;
    if (auto view = dyn_cast<ViewOp>(op)) {
      IndexSimplifier simplifier(op.getContext(), shapeOf(view));
      for (AffineExpr index : longest.lookup(view.getSource()))
        indices.push_back(simplifier.simplify(index.replaceDims(view.getMap().getResults())));
      bool isTooLong = isTooLongToCompose(indices);
      if (isTooLong)
        view.getSourceMutable().assign(TensorBuilder(view).make<MaterializeOp>(view.getSource()));
      if (isTooLong || indices.empty())
        indices = Indices(view.getMap().getResults());
    } else if (isElementwise(&op) || isa<ConcatOp>(op)) {
      for (Value operand : op.getOperands())
        if (Indices other = longest.lookup(operand); nodesOf(other) > nodesOf(indices))
          indices = other;
    }
    longest[op.getResult(0)] = indices;
  }
}

void boundConcatenations(func::FuncOp function, const Slots &slots) {
  function.walk([&](ConcatOp op) {
    if (!slots.contains(op))
      nest(op);
  });
}

} // namespace rx
