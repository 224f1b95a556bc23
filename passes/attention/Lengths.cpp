#include "Lengths.h"

#include "rx/Analysis/Liveness.h"
#include "rx/IR/Append.h"

namespace rx::attention {
namespace {

using Predicate = arith::CmpIPredicate;

Read operandOf(const Domain &domain, const Read &read, unsigned position) {
  return beneathViews(domain, {read.source.getDefiningOp()->getOperand(position), read.indices});
}

/// Adds `factor` times `read` to `sum`. Fails unless it is made of positions and sizes.
bool addTo(IntegerSum &sum, const Domain &domain, const Read &read, int64_t factor, int depth = 6) {
  Operation *op = read.source.getDefiningOp();
  if (!elementOf(read.source).isInteger(64) || depth == 0)
    return false;
  if (auto constant = dyn_cast_or_null<IntegerAttr>(splatOf(read.source))) {
    if (!constant.getValue().isSignedIntN(48))
      return false;
    sum.index = sum.index + constant.getInt() * factor;
  } else if (isa_and_nonnull<IotaOp>(op)) {
    sum.index = sum.index + read.indices[0] * factor;
  } else if (hostSizeAttrOf(read.source)) {
    sum.scalars.emplace_back(read.source, factor);
  } else {
    return isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op) &&
           addTo(sum, domain, operandOf(domain, read, 0), factor, depth - 1) &&
           addTo(sum, domain, operandOf(domain, read, 1), isa<arith::SubIOp>(op) ? -factor : factor,
                 depth - 1);
  }
  return true;
}

/// `read`, and what it comes from through views without a guard and ops of one operand.
SmallVector<Read> chainOf(const Domain &domain, const Read &read) {
  constexpr size_t kLongest = 12;
  SmallVector<Read> chain = {read};
  while (chain.size() < kLongest) {
    Operation *op = chain.back().source.getDefiningOp();
    std::optional<Read> inner = domain.enterView(chain.back());
    if (isElementwise(op) && op->getNumOperands() == 1)
      inner = Read{op->getOperand(0), chain.back().indices};
    if (!inner || !inner->guard.empty())
      break;
    chain.push_back(*inner);
  }
  return chain;
}

/// The first of `chain`, with `origin` in place of its last.
Read withOrigin(TensorBuilder &builder, ArrayRef<Read> chain, Value origin) {
  for (const Read &step : llvm::reverse(chain.drop_back())) {
    Operation *copy = builder.clone(*step.source.getDefiningOp());
    copy->setOperand(0, std::exchange(origin, copy->getResult(0)));
  }
  return {origin, chain.front().indices};
}

} // namespace

Value keyCountIn(const Pattern &pattern, const Read &condition) {
  const Domain &domain = pattern.domain;
  Read read = beneathViews(domain, condition);
  auto compare = read.source.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() != Predicate::slt)
    return {};
  Read position = operandOf(domain, read, 0), count = operandOf(domain, read, 1);
  bool isKey = position.source.getDefiningOp<IotaOp>() &&
               position.indices[0] == getAffineDimExpr(pattern.key, domain.context);
  return isKey && rankOf(count.source) == 0 && !splatOf(count.source) ? count.source : Value();
}

std::optional<IntegerSum> reachIn(const Pattern &pattern, const Read &condition) {
  const Domain &domain = pattern.domain;
  Read read = beneathViews(domain, condition);
  auto compare = read.source.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() < Predicate::slt ||
      compare.getPredicate() > Predicate::sge)
    return std::nullopt;
  bool isStrict = llvm::is_contained({Predicate::slt, Predicate::sgt}, compare.getPredicate());
  unsigned lesser = compare.getPredicate() <= Predicate::sle ? 0 : 1;
  // The condition is `greater - lesser - isStrict >= 0`, and that is `row + reach - key`.
  IntegerSum reach{getAffineDimExpr(pattern.key, domain.context) -
                   getAffineDimExpr(pattern.row, domain.context) - isStrict};
  if (!addTo(reach, domain, operandOf(domain, read, lesser), -1) ||
      !addTo(reach, domain, operandOf(domain, read, 1 - lesser), 1))
    return std::nullopt;
  reach.index = domain.simplifier().simplify(reach.index);
  if (!isa<AffineConstantExpr>(reach.index) || reach.scalars.empty())
    return std::nullopt;
  return reach;
}

Value buildScalar(TensorBuilder &builder, const IntegerSum &sum) {
  Value total =
      builder.splat({}, builder.getI64IntegerAttr(cast<AffineConstantExpr>(sum.index).getValue()));
  for (auto [scalar, factor] : sum.scalars)
    total = factor > 0 ? builder.make<arith::AddIOp>(total, scalar)
                       : builder.make<arith::SubIOp>(total, scalar);
  return total;
}

Read withoutKeyMask(TensorBuilder &builder, const Pattern &pattern, const Read &read, Value count) {
  SmallVector<Read> chain = chainOf(pattern.domain, read);
  auto select = chain.back().source.getDefiningOp<arith::SelectOp>();
  if (!count || !select ||
      keyCountIn(pattern, {select.getCondition(), chain.back().indices}) != count)
    return read;
  return withOrigin(builder, chain, select.getTrueValue());
}

bool endsWithNewRow(const Pattern &pattern, const Read &read, Value count) {
  Read origin = chainOf(pattern.domain, read).back();
  auto append = origin.source.getDefiningOp<AppendOp>();
  if (!append || !hostSizeAttrOf(count) || shapeOf(append.getRows())[append.getAxis()] != 1)
    return false;
  RangedSizes sizes(count.getContext());
  AffineExpr start = sizes.heldBy(append.getStart());
  Interval added = sizes.rangeOf(sizes.heldBy(count) - start);
  AffineExpr position = origin.indices[append.getAxis()];
  origin.indices.erase(origin.indices.begin() + append.getAxis());
  return added.min == 1 && added.max == 1 && !pattern.domain.dimsOf(origin)[pattern.key] &&
         position == getAffineDimExpr(pattern.key, count.getContext());
}

Read withoutNewRow(TensorBuilder &builder, const Pattern &pattern, const Read &read) {
  SmallVector<Read> chain = chainOf(pattern.domain, read);
  return withOrigin(builder, chain, chain.back().source.getDefiningOp<AppendOp>().getCache());
}

Value buildNewRow(TensorBuilder &builder, const Pattern &pattern, const Read &read,
                  ArrayRef<int64_t> columns) {
  const Domain &domain = pattern.domain;
  SmallVector<Read> chain = chainOf(domain, read);
  Shape labels = pattern.batch;
  llvm::append_range(labels, columns);
  Value rows = chain.back().source.getDefiningOp<AppendOp>().getRows();
  Value row = domain.build(builder, {rows, chain.back().indices}, labels);
  for (const Read &step : llvm::reverse(chain))
    if (Operation *op = step.source.getDefiningOp(); isElementwise(op))
      row = builder.reapply(op, row);
  return builder.reshape(
      row, {countOf(domain.extentsOf(pattern.batch)), 1, countOf(domain.extentsOf(columns))});
}

} // namespace rx::attention
