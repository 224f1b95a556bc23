#include "rx/Analysis/WeightOnly.h"
#include "rx/Passes/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace rx {
#define GEN_PASS_DEF_HOISTPREPAREPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// The weight-only values that are worth storing: the last ones before the inputs come in, short
/// of any that are much larger than what they are made of.
SmallVector<Value> chooseStored(func::FuncOp main) {
  WeightOnly weightOnly(main);
  DenseMap<Value, int64_t> elementsRead;
  auto isRecomputed = [&](Operation *op) {
    Value result = op->getResult(0);
    return isa<ViewOp, WeightOp>(op) || countOf(result) > 2 * elementsRead[result];
  };
  for (Operation &op : main.front().without_terminator()) {
    int64_t count = countOf(op.getResult(0)), read = 0;
    for (Value operand : op.getOperands())
      read += splatOf(operand) ? 0 : elementsRead.lookup(operand);
    elementsRead[op.getResult(0)] =
        isa<ViewOp>(op) || isElementwise(&op) ? std::min(count, read) : count;
  }

  DenseSet<Value> needed;
  SmallVector<Value> stored;
  for (Operation &op : llvm::reverse(main.front())) {
    if (op.getNumResults() == 1) {
      Value result = op.getResult(0);
      if (!needed.contains(result))
        continue;
      if (weightOnly.contains(result) && !isRecomputed(&op)) {
        stored.push_back(result);
        continue;
      }
    }
    needed.insert_range(op.getOperands());
  }
  std::ranges::reverse(stored);
  return stored;
}

void eraseDeadOps(func::FuncOp function) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (op.use_empty() && op.getNumResults() > 0)
      op.erase();
}

struct HoistPrepare : impl::HoistPreparePassBase<HoistPrepare> {
  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>(kMainFunction);
    if (!main || getOperation().lookupSymbol(kPrepareFunction))
      return;
    SmallVector<Value> stored = chooseStored(main);
    if (stored.empty())
      return;

    OpBuilder builder(main);
    auto prepare = func::FuncOp::create(builder, main.getLoc(), kPrepareFunction,
                                        builder.getFunctionType({}, ValueRange(stored).getTypes()));
    builder.setInsertionPointToStart(prepare.addEntryBlock());
    IRMapping copies;
    auto copyOf = [&](Value value) { return copies.lookupOrNull(value); };
    for (Operation &op : main.front().without_terminator())
      if (llvm::all_of(op.getOperands(), copyOf))
        builder.clone(op, copies);
    func::ReturnOp::create(builder, main.getLoc(), llvm::map_to_vector(stored, copyOf));

    for (auto [index, value] : llvm::enumerate(stored)) {
      builder.setInsertionPointAfterValue(value);
      value.replaceAllUsesWith(PreparedOp::create(builder, value.getLoc(), value.getType(), index));
    }
    eraseDeadOps(prepare);
    eraseDeadOps(main);
  }
};

} // namespace
} // namespace rx
