#include "Lengths.h"

#include "rx/Analysis/Liveness.h"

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

Read withoutKeyMask(TensorBuilder &builder, const Pattern &pattern, const Read &read, Value count,
                    int depth) {
  Operation *op = read.source.getDefiningOp();
  if (!count || !op || depth == 0)
    return read;
  if (isa<arith::SelectOp>(op) && keyCountIn(pattern, {op->getOperand(0), read.indices}) == count)
    return {op->getOperand(1), read.indices};
  std::optional<Read> inner = pattern.domain.enterView(read);
  if (isElementwise(op) && op->getNumOperands() == 1)
    inner = Read{op->getOperand(0), read.indices};
  if (!inner || !inner->guard.empty())
    return read;
  Value bare = withoutKeyMask(builder, pattern, *inner, count, depth - 1).source;
  if (bare == inner->source)
    return read;
  Operation *copy = builder.clone(*op);
  copy->setOperand(0, bare);
  return {copy->getResult(0), read.indices};
}

} // namespace rx::attention
