#include "rx/IR/Control.h"

#define GET_OP_CLASSES
#include "rx/IR/Control.cpp.inc"

namespace rx {

static LogicalResult verifyPasses(Region &region, TypeRange types) {
  auto pass = dyn_cast<PassOp>(region.front().back());
  if (!pass || pass.getValues().getTypes() != types)
    return region.getParentOp()->emitOpError("must end in an rx.pass of ") << types;
  return success();
}

LogicalResult ProgramOp::verifyRegions() { return verifyPasses(getBody(), getResultTypes()); }

LogicalResult IfOp::verifyRegions() {
  return success(succeeded(verifyPasses(getTaken(), getResultTypes())) &&
                 succeeded(verifyPasses(getOtherwise(), getResultTypes())));
}

LogicalResult LoopOp::verifyRegions() {
  TypeRange states = getInitial().getTypes();
  if (getNumResults() < states.size() || TypeRange(getFinalStates()) != states)
    return emitOpError("must give its states as its first results");
  if (getOpen() &&
      (states.empty() || !elementOf(getInitial()[0]).isInteger(64) || countOf(getInitial()[0]) < 1))
    return emitOpError("is open, so its first state must hold an i64");

  SmallVector<Type> rows;
  for (Value stack : llvm::concat<Value>(getScanned(), getStacks())) {
    ArrayRef<int64_t> shape = shapeOf(stack);
    if (shape.size() != 2 || shape[0] != getTrips().getMax() ||
        shape[1] * bytesOf(elementOf(stack)) % kRowAlignment != 0)
      return emitOpError("needs one aligned row for each trip, not ") << stack.getType();
    rows.push_back(typeOf(stack).clone(shape.drop_front()));
  }
  SmallVector<Type> taken(ArrayRef(rows).take_front(getScanned().size())), passed(states);
  llvm::append_range(taken, states);
  llvm::append_range(passed, ArrayRef(rows).drop_front(getScanned().size()));
  if (TypeRange(getBody().getArgumentTypes()) != TypeRange(taken))
    return emitOpError("must take its rows and then its states");
  return verifyPasses(getBody(), passed);
}

FunctionOpInterface mainOf(ModuleOp module) {
  return module.lookupSymbol<FunctionOpInterface>(kMainFunction);
}

unsigned outputCountOf(FunctionOpInterface main) {
  return llvm::count_if(llvm::seq(main.getNumResults()),
                        [&](unsigned result) { return !main.getResultAttr(result, kSizeAttr); });
}

func::FuncOp calleeOf(func::CallOp call) {
  return SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
}

} // namespace rx
