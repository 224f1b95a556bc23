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

/// concat(identities, scan(x)) => scan(concat(identities, x))
/// Exact. It is how frameworks spell an exclusive scan, and saves copying the result.
LogicalResult ScanOp::canonicalize(ScanOp op, PatternRewriter &rewriter) {
  auto concat = op->hasOneUse() ? dyn_cast<ConcatOp>(*op->user_begin()) : nullptr;
  if (!concat || op.getPeriod() || concat.getAxis() != op.getAxis())
    return rewriter.notifyMatchFailure(op, "is not only extended along its axis");
  Value front = concat.getSources().front();
  if (concat.getSources().size() != 2 || splatOf(front) != identityOf(op.getKind(), elementOf(op)))
    return rewriter.notifyMatchFailure(op, "does not follow identities");

  TensorBuilder builder(concat);
  builder.setListener(rewriter.getListener());
  Indices at = builder.dims(rankOf(op));
  AffineExpr shifted = at[op.getAxis()] = at[op.getAxis()] - shapeOf(front)[op.getAxis()];
  Value padded = builder.view(op.getSource(), shapeOf(concat), at, shifted, splatOf(front));
  rewriter.replaceOp(concat, builder.make<ScanOp>(op.getKind(), padded, op.getAxis(), nullptr));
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
