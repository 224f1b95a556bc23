#include "GroupHeads.h"

namespace rx::attention {
namespace {

constexpr int64_t kLargestGroup = 128;

/// Whether `read` is certain to be the same all along `label`.
bool repeatsAlong(const Domain &domain, const Read &outer, int64_t label, int depth = 4) {
  Read read = beneathViews(domain, outer);
  if (!domain.dimsOf(read)[label] || splatOf(read.source))
    return true;
  Operation *op = read.source.getDefiningOp();
  return depth > 0 && isElementwise(op) && llvm::all_of(op->getOperands(), [&](Value operand) {
           return repeatsAlong(domain, {operand, read.indices}, label, depth - 1);
         });
}

/// `pattern`, with `label` split into itself and a row of `size`.
Pattern split(Pattern pattern, int64_t label, int64_t size) {
  Domain &domain = pattern.domain;
  domain.extents[label] /= size;
  domain.extents[pattern.row] = size;
  AffineExpr head = getAffineDimExpr(label, domain.context);
  AffineExpr both = head * size + getAffineDimExpr(pattern.row, domain.context);
  IndexSimplifier simplifier = domain.simplifier();
  SmallVector<Read *> reads = {&pattern.queries, &pattern.keys, &pattern.values, &pattern.dropped};
  for (ScoreFunction::Step &step : pattern.score.steps)
    reads.push_back(&step.term);
  for (Read *read : reads)
    for (AffineExpr &index : read->indices)
      index = simplifier.simplify(index.replace(head, both));
  pattern.place[label] = head.floorDiv(size);
  pattern.place[pattern.row] = head % size;
  return pattern;
}

} // namespace

void groupHeads(Pattern &pattern) {
  for (int64_t label : llvm::reverse(pattern.batch))
    for (int64_t size = std::min(pattern.domain.extents[label], kLargestGroup); size > 1; --size) {
      if (pattern.domain.extents[label] % size != 0)
        continue;
      Pattern grouped = split(pattern, label, size);
      if (repeatsAlong(grouped.domain, grouped.keys, grouped.row) &&
          repeatsAlong(grouped.domain, grouped.values, grouped.row)) {
        pattern = std::move(grouped);
        return;
      }
    }
}

} // namespace rx::attention
