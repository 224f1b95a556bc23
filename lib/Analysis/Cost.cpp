#include "rx/Analysis/Cost.h"

#include "rx/IR/Overlay.h"

namespace rx {

int64_t flopsOf(Operation *op) {
  if (auto kernel = dyn_cast<KernelOp>(op)) {
    int64_t total = 0;
    for (Operation &inner : *kernel.getBody())
      total += flopsOf(&inner);
    return total;
  }
  if (auto contract = dyn_cast<ContractOp>(op))
    return 2 * countOf(contract.getLabelExtents());
  if (auto anchor = dyn_cast<AnchorOpInterface>(op))
    return anchor.getFlops();
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return 2 * countOf(matmul.getResult()) * shapeOf(matmul.getLhs()[0])[2];
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return countOf(reduce.getSource());
  return isElementwise(op) ? countOf(op->getResult(0)) : 0;
}

int64_t instructionsOf(Operation *op) {
  if (isa<ViewOp, MaterializeOp, arith::ConstantOp>(op))
    return 0;
  bool isSlow = isa<GatherOp, arith::DivFOp, arith::RemFOp, arith::DivSIOp, arith::RemSIOp>(op) ||
                (isa<math::MathDialect>(op->getDialect()) && !isa<math::AbsFOp>(op));
  return isSlow ? 8 : 1;
}

/// Views may leave some of `value` unread.
static int64_t bytesReadOf(Value value) {
  int64_t read = 0;
  for (Operation *user : value.getUsers())
    read = std::min(bytesOf(value), read + bytesOf(isa<ViewOp>(user) ? user->getResult(0) : value));
  return read;
}

int64_t trafficOf(KernelOp kernel) {
  int64_t total = 0;
  for (Value input : kernel.getBody()->getArguments())
    total += bytesReadOf(input);
  for (OpResult result : kernel.getResults())
    total += bytesOf(storedIn(result));
  return total;
}

} // namespace rx
