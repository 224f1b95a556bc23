#include "rx/Analysis/WeightOnly.h"

#include "rx/IR/Control.h"

namespace rx {

WeightOnly::WeightOnly(func::FuncOp function) {
  DenseSet<Value> fromArguments(llvm::from_range, function.getArguments());
  WidenedWeights widenedWeights;
  for (Operation &op : function.getOps()) {
    auto reads = [&](const DenseSet<Value> &set) {
      return llvm::any_of(op.getOperands(), [&](Value operand) { return set.contains(operand); });
    };
    if (reads(fromArguments) || (isa<GatherOp>(op) && function->hasAttr(kConditionalAttr)))
      fromArguments.insert_range(op.getResults());
    else if (isa<WeightOp>(op) || reads(fromWeights))
      fromWeights.insert_range(op.getResults());
    for (Value result : op.getResults())
      if (widenedWeights.contains(result))
        widened.insert(result);
  }
}

} // namespace rx
