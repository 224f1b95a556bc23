#include "rx/Analysis/WeightOnly.h"
#include "rx/IR/Control.h"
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
      if (weightOnly.mayKeep(result) && !isRecomputed(&op)) {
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

/// Computes `stored`, which are values of `function`, at the end of `prepare` instead.
void hoist(func::FuncOp function, ArrayRef<Value> stored, Block &prepare,
           SmallVector<Value> &prepared) {
  auto builder = OpBuilder::atBlockEnd(&prepare);
  IRMapping copies;
  auto copyOf = [&](Value value) { return copies.lookupOrNull(value); };
  for (Operation &op : function.front().without_terminator())
    if (llvm::all_of(op.getOperands(), copyOf))
      builder.clone(op, copies);
  for (Value value : stored) {
    builder.setInsertionPointAfterValue(value);
    value.replaceAllUsesWith(
        PreparedOp::create(builder, value.getLoc(), value.getType(), prepared.size()));
    prepared.push_back(copyOf(value));
  }
  eraseDeadOps(function);
}

struct HoistPrepare : impl::HoistPreparePassBase<HoistPrepare> {
  void runOnOperation() override {
    FunctionOpInterface main = mainOf(getOperation());
    if (!main || getOperation().lookupSymbol(kPrepareFunction))
      return;
    SmallVector<func::FuncOp> functions;
    if (auto only = dyn_cast<func::FuncOp>(*main))
      functions.push_back(only);
    else
      llvm::append_range(functions, getOperation().getOps<func::FuncOp>());

    OpBuilder builder(main);
    auto prepare = func::FuncOp::create(builder, main.getLoc(), kPrepareFunction,
                                        builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(prepare.addEntryBlock());
    SmallVector<Value> prepared;
    for (func::FuncOp function : functions)
      if (SmallVector<Value> stored = chooseStored(function); !stored.empty())
        hoist(function, stored, prepare.front(), prepared);
    if (prepared.empty())
      return prepare.erase();
    func::ReturnOp::create(builder, main.getLoc(), prepared);
    prepare.setType(builder.getFunctionType({}, ValueRange(prepared).getTypes()));
    eraseDeadOps(prepare);
  }
};

} // namespace
} // namespace rx
