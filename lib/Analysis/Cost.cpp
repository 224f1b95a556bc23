#include "rx/Analysis/Cost.h"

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

int64_t trafficOf(KernelOp kernel) {
  int64_t total = 0;
  for (Value buffer : llvm::concat<Value>(kernel.getInputs(), kernel.getResults()))
    total += bytesOf(buffer);
  return total;
}

} // namespace rx
