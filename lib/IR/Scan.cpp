#include "rx/IR/Scan.h"

#include "rx/IR/Builder.h"

#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "rx/IR/Scan.cpp.inc"

namespace rx {

LogicalResult ScanOp::verify() {
  if (getAxis() >= static_cast<uint64_t>(rankOf(getSource())))
    return emitOpError() << "axis " << getAxisAttr().getInt() << " does not exist";
  return success();
}

OpFoldResult ScanOp::fold(FoldAdaptor) { return getLength() <= 1 ? getSource() : Value(); }

/// pad(scan(x)) => scan(pad(x)), where identities are put in front along the scan's axis.
/// Exact. It is how frameworks spell an exclusive scan, and saves copying the result.
LogicalResult ScanOp::canonicalize(ScanOp op, PatternRewriter &rewriter) {
  auto pad = op->hasOneUse() ? dyn_cast<ViewOp>(*op->user_begin()) : nullptr;
  if (!pad || op.getPeriod() || pad.getFillAttr() != identityOf(op.getKind(), elementOf(op)))
    return rewriter.notifyMatchFailure(op, "is not only padded with identities");
  if (rankOf(pad) != rankOf(op) || !pad.getType().hasStaticShape())
    return rewriter.notifyMatchFailure(op, "is reshaped");

  TensorBuilder builder(pad);
  builder.setListener(rewriter.getListener());
  Indices at = builder.dims(rankOf(op));
  AffineExpr shifted = pad.getMap().getResult(op.getAxis());
  auto shift =
      dyn_cast<AffineConstantExpr>(simplifyAffineExpr(shifted - at[op.getAxis()], at.size(), 0));
  at[op.getAxis()] = shifted;
  if (!shift || shift.getValue() > 0 || at != pad.getMap().getResults() ||
      pad.getGuard()->getResults() != ArrayRef(shifted))
    return rewriter.notifyMatchFailure(op, "is not padded in front alone");
  Value padded = builder.view(op.getSource(), shapeOf(pad), at, shifted, pad.getFillAttr());
  rewriter.replaceOp(pad, builder.make<ScanOp>(op.getKind(), padded, op.getAxis(), nullptr));
  return success();
}

Skeleton ScanOp::getSkeleton() { return Skeleton::Scan; }

Shape ScanOp::getDomain() {
  return {countOf(getSource()) / std::max<int64_t>(getExtent(), 1), getExtent()};
}

Indices ScanOp::getPlace() {
  Shape rows(shapeOf(getSource()));
  rows.erase(rows.begin() + getAxis());
  Indices place = delinearize(getAffineDimExpr(0, getContext()), rows);
  place.insert(place.begin() + getAxis(), getAffineDimExpr(1, getContext()));
  return place;
}

bool ScanOp::rereads(OpOperand & /*operand*/) { return false; }

int64_t ScanOp::getFlops() { return countOf(getSource()); }

} // namespace rx
