#include "AffineSum.h"

#include "rx/Analysis/Relayout.h"
#include "rx/Passes/Views.h"

#include <numeric>

namespace rx {

constexpr size_t kMaxSteps = 16;

/// How many neighbouring elements of `value` are the same.
static int64_t runOf(Value value) {
  int64_t run = 1;
  for (int64_t axis = rankOf(value) - 1; axis >= 0 && repeatsAlong(value, axis); --axis)
    run *= shapeOf(value)[axis];
  return run;
}

std::optional<AffineSum> AffineSum::from(Value start, Operation *ignored) {
  AffineSum found{.start = start, .run = countOf(start)};
  for (Value value = start; found.steps.size() <= kMaxSteps;) {
    auto uses = llvm::make_filter_range(value.getUses(),
                                        [&](OpOperand &use) { return use.getOwner() != ignored; });
    if (!llvm::hasSingleElement(uses))
      break;
    Operation *op = uses.begin()->getOwner();
    unsigned index = uses.begin()->getOperandNumber();
    if (auto sum = dyn_cast<ReduceOp>(op)) {
      if (sum.getKind() != Combiner::Add || sum.getAxes().empty() ||
          sum.getAxes().front() != rankOf(sum))
        break;
      found.sum = sum;
      found.run = std::gcd(found.run, sum.getReducedCount());
      return found;
    }
    if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) ||
        (isa<arith::DivFOp>(op) && index == 0))
      found.run = std::gcd(found.run, runOf(op->getOperand(1 - index)));
    else if (!isReshape(op))
      break;
    found.steps.push_back(op);
    value = op->getResult(0);
  }
  return std::nullopt;
}

void AffineSum::takeFromMeans(Value means) {
  TensorBuilder builder(sum);
  int64_t piece = countOf(start) / countOf(means);
  Shape shape(shapeOf(sum));
  shape.push_back(sum.getReducedCount() / piece);
  Value mean = builder.reshape(means, shape), previous = start;
  AffineExpr first = linearize(builder.getContext(), builder.dims(rankOf(mean)), shape) * piece;
  for (Operation *op : steps) {
    if (isElementwise(op))
      mean = builder.reapply(op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                               return operand == previous
                                          ? mean
                                          : builder.view(operand, shape,
                                                         delinearize(first, shapeOf(operand)));
                             }));
    previous = op->getResult(0);
  }
  Value totals =
      builder.make<arith::MulFOp>(mean, builder.splatLike(mean, static_cast<double>(piece)));
  sum.replaceAllUsesWith(builder.reduce(Combiner::Add, totals, rankOf(sum)));
}

} // namespace rx
