#include "rx/IR/Recurrence.h"

#include "rx/IR/Builder.h"

#define GET_OP_CLASSES
#include "rx/IR/Recurrence.cpp.inc"

namespace rx {

void RecurrenceOp::build(OpBuilder &builder, OperationState &state, Value projected, Value weights,
                         Value feed, ValueRange inputs, ValueRange initial, int64_t reversed) {
  Shape shape = {std::ssize(initial), shapeOf(projected)[0]};
  llvm::append_range(shape, shapeOf(initial[0]));
  build(builder, state, typeOf(projected).clone(shape), projected, weights, feed, inputs, initial,
        reversed);
}

static SmallVector<Type> cellTypes(RecurrenceOp op, size_t count) {
  return SmallVector<Type>(count, op.getType().clone({op.getRows(), op.getUnits()}));
}

static SmallVector<Type> argumentTypes(RecurrenceOp op) {
  return cellTypes(op, 2 * op.getGates() + op.getInputs().size() + op.getInitial().size());
}

Block *RecurrenceOp::addCellBlock() {
  Block &block = getCell().emplaceBlock();
  for (Type type : argumentTypes(*this))
    block.addArgument(type, getLoc());
  return &block;
}

static LogicalResult verifyShapes(RecurrenceOp op) {
  int64_t steps = op.getSteps(), rows = op.getRows(), layers = op.getLayers(),
          units = op.getUnits(), gates = op.getGates(), states = std::ssize(op.getInitial());
  if (!op.getType().hasStaticShape() || countOf(op) == 0 || gates < 1)
    return op.emitOpError("needs fixed sizes that are not 0");
  if (gates > op.kMostGates || states > op.kMostStates || units > op.kMostUnits)
    return op.emitOpError() << "is past the limits of " << op.kMostGates << " gates, "
                            << op.kMostStates << " states and " << op.kMostUnits << " units";
  auto has = [](Value value, ArrayRef<int64_t> shape) { return shapeOf(value) == shape; };
  auto repeatsOrFills = [&](Value input) {
    return llvm::all_of_zip(
        shapeOf(input), shapeOf(op).drop_front(),
        [](int64_t extent, int64_t all) { return extent == 1 || extent == all; });
  };
  Value feed = op.getFeed();
  if (shapeOf(op)[0] != states || !has(op.getWeights(), {layers, gates, units, units}) ||
      !has(op.getProjected(), {steps, rows, feed ? 1 : layers, gates, units}) ||
      (feed && !has(feed, {layers - 1, gates, units, units})) ||
      !llvm::all_of(op.getInputs(), repeatsOrFills) ||
      !llvm::all_of(op.getInitial(),
                    [&](Value state) { return has(state, {rows, layers, units}); }))
    return op.emitOpError("operands and result must agree in shape");
  if (op.getReversed() > static_cast<uint64_t>(feed ? 0 : layers))
    return op.emitOpError("reverses layers that are stacked or do not exist");
  return success();
}

LogicalResult RecurrenceOp::verifyRegions() {
  if (failed(verifyShapes(*this)))
    return failure();
  if (!llvm::equal(getBody()->getArgumentTypes(), argumentTypes(*this)) || getBody()->empty() ||
      !isa<NextOp>(getBody()->back()) ||
      !llvm::equal(getNextStates().getTypes(), cellTypes(*this, getInitial().size())))
    return emitOpError("cell must take two values a gate, the inputs and the states, and yield the "
                       "states");
  for (Operation &op : getBody()->without_terminator())
    if (!isElementwise(&op) && (op.getNumResults() != 1 || !splatOf(op.getResult(0))))
      return emitOpError("cell must be elementwise");
  return success();
}

Skeleton RecurrenceOp::getSkeleton() { return Skeleton::Recurrence; }

Shape RecurrenceOp::getDomain() { return Shape(shapeOf(getResult())); }

Indices RecurrenceOp::getPlace() { return TensorBuilder(*this).dims(rankOf(getResult())); }

/// All count as reread, since whatever is computed inside the loop delays every step.
bool RecurrenceOp::rereads(OpOperand & /*operand*/) { return true; }

int64_t RecurrenceOp::getFlops() {
  int64_t weights = countOf(getWeights()) + (getFeed() ? countOf(getFeed()) : 0);
  return 2 * getSteps() * getRows() * weights;
}

} // namespace rx
