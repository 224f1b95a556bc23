#include "Repeat.h"

namespace rx::import {
namespace {

/// A loop that is not open reads each trip's number from a table of up to this many rows.
constexpr int64_t kMostListedTrips = 1 << 20;

int64_t alignedWidth(ArrayRef<int64_t> row, Type element) {
  return llvm::alignTo(countOf(row), LoopOp::kRowAlignment / bytesOf(element));
}

/// `x` with all but its first `kept` axes as one, padded as rows must be.
Value toRows(Node &n, Value x, int64_t kept) {
  Shape flat(shapeOf(x).take_front(kept)), padded = flat;
  flat.push_back(countOf(shapeOf(x).drop_front(kept)));
  padded.push_back(alignedWidth(flat.back(), elementOf(x)));
  return cropOrPad(n, n.reshape(x, flat), padded);
}

/// The inverse, for rows of shape `row`.
Value fromRows(Node &n, Value rows, ArrayRef<int64_t> row) {
  Shape shape(shapeOf(rows).drop_back()), flat = shape;
  flat.push_back(countOf(row));
  llvm::append_range(shape, row);
  return n.reshape(cropOrPad(n, rows, flat), shape);
}

bool alwaysHolds(Node &n, Value condition) {
  return !condition || (n.constants.isKnown(condition) && n.constants.demand(condition).ints[0]);
}

/// The first state of an open loop: how many trips are certain, and how many are `done`.
Value progressAfter(Node &n, Value done, Value limit, Value proceeds) {
  Value goesOn = n.less(done, limit);
  if (proceeds)
    goesOn = n.both(goesOn, proceeds);
  return n.add(n.convert(n.both(goesOn, n.equal(n.positions(2, 0), 0)), n.getI64Type()), done);
}

} // namespace

Block *newScratchBlock(Node &n) {
  auto holder = IfOp::create(n, TypeRange(), Size().scalar(n));
  return &holder.getTaken().emplaceBlock();
}

Repeated repeat(Node &n, const Repetition &loop, function_ref<TripResults(const Trip &)> body) {
  Fact limit = n.sizes.facts.of(loop.limit);
  int64_t most = std::clamp<int64_t>(limit.max(), 0, loop.most);
  SmallVector<Value> scanned, initial = loop.initial;
  for (Value x : loop.scanned) {
    Shape shape(shapeOf(x));
    shape.front() = most;
    scanned.push_back(toRows(n, cropOrPad(n, x, shape), 1));
  }

  Block *outside = n.getInsertionBlock(), *block = newScratchBlock(n);
  n.setInsertionPointToEnd(block);
  auto argument = [&](Type type) { return block->addArgument(type, n.getLoc()); };
  Trip trip;
  for (auto [x, rows] : llvm::zip_equal(loop.scanned, scanned))
    trip.rows.push_back(fromRows(n, argument(typeOf(rows).clone(shapeOf(rows).drop_front())),
                                 shapeOf(x).drop_front()));
  // This is the last row or the first state, whichever the body turns out to need.
  Value progress = argument(RankedTensorType::get(2, n.getI64Type()));
  trip.index = n.view(progress, {}, n.getAffineConstantExpr(1));
  n.sizes.facts.confine(trip.index, std::max<int64_t>(most - 1, 0));
  for (Value state : initial)
    trip.states.push_back(argument(state.getType()));

  TripResults next = body(trip);
  bool isCounted = alwaysHolds(n, loop.starts) && alwaysHolds(n, next.proceeds);
  bool isOpen =
      !isCounted || !limit.isConstant() || limit.offset > std::min(most, kMostListedTrips);
  SmallVector<Value> passed = next.states;
  if (isOpen)
    passed.insert(passed.begin(),
                  progressAfter(n, n.add(trip.index, 1), loop.limit, next.proceeds));
  SmallVector<Type> types(ValueRange(passed).getTypes());
  for (Value row : next.rows) {
    Shape shape{most, shapeOf(passed.emplace_back(toRows(n, row, 0))).front()};
    requireShape(shape);
    types.push_back(typeOf(row).clone(shape));
  }
  PassOp::create(n, passed);

  n.setInsertionPointToEnd(outside);
  if (isOpen)
    initial.insert(initial.begin(), progressAfter(n, Size().scalar(n), loop.limit, loop.starts));
  else
    scanned.push_back(n.positions({most, 2}, 0));
  auto op = LoopOp::create(n, types, scanned, initial,
                           n.sizes.newDimension(n.getContext(), loop.name, most), isOpen);
  op.getBody().takeBody(*block->getParent());

  Repeated result{
      llvm::to_vector_of<Value>(op.getFinalStates().drop_front(isOpen ? 1 : 0)), {}, most};
  if (isOpen && isCounted && limit.max() <= most)
    result.trips = n.sizes.within(n.max(loop.limit, 0), most);
  else if (isOpen)
    result.trips = n.sizes.within(n.view(op.getResult(0), {}, n.getAffineConstantExpr(0)), most);
  for (auto [rows, row] : llvm::zip_equal(op.getStacks(), next.rows)) {
    Value stack = fromRows(n, rows, shapeOf(row));
    if (result.trips.value)
      stack = maskFrom(n, stack, 0, result.trips.value, n.getZeroAttr(elementOf(stack)));
    result.stacks.push_back(stack);
  }
  return result;
}

} // namespace rx::import
