#include "rx/IR/Indexed.h"

#include "rx/IR/Builder.h"

#define GET_OP_CLASSES
#include "rx/IR/Indexed.cpp.inc"

namespace rx {

LogicalResult SortOp::verify() {
  if (rankOf(getSource()) == 0 || rankOf(getResult()) == 0 ||
      shapeOf(getSource()).drop_back() != shapeOf(getResult()).drop_back() ||
      getKept() > getLength())
    return emitOpError("result must have the rows of the source, and none longer");
  if (getMerges() && getLength() % 2 != 0)
    return emitOpError("merges rows that have no halves");
  return success();
}

Skeleton SortOp::getSkeleton() { return Skeleton::Indexed; }

Shape SortOp::getDomain() { return {countOf(shapeOf(getResult()).drop_back()), getKept()}; }

Indices SortOp::getPlace() {
  Indices place = delinearize(getAffineDimExpr(0, getContext()), shapeOf(getResult()).drop_back());
  place.push_back(getAffineDimExpr(1, getContext()));
  return place;
}

bool SortOp::rereads(OpOperand & /*operand*/) { return true; }

int64_t SortOp::getFlops() { return countOf(getSource()) * llvm::Log2_64_Ceil(getLength() | 1); }

LogicalResult ScatterOp::verify() {
  Shape shape(shapeOf(getKeys()));
  if (getAxis() >= shape.size() || std::ssize(shape) != rankOf(getSource()))
    return emitOpError() << "keys and source must have one rank, and axis "
                         << getAxisAttr().getInt();
  shape[getAxis()] = shapeOf(getSource())[getAxis()];
  if (ArrayRef(shape) != shapeOf(getSource()))
    return emitOpError("keys and source must agree on every other axis");
  return success();
}

Skeleton ScatterOp::getSkeleton() { return Skeleton::Indexed; }

Shape ScatterOp::getDomain() { return {countOf(getResult())}; }

Indices ScatterOp::getPlace() {
  return delinearize(getAffineDimExpr(0, getContext()), shapeOf(getResult()));
}

bool ScatterOp::rereads(OpOperand &operand) { return &operand == &getKeysMutable(); }

int64_t ScatterOp::getFlops() { return countOf(getUpdates()); }

} // namespace rx
