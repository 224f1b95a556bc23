#include "Indexing.h"

#include "rx/IR/Indexed.h"
#include "sizes/TrueSizes.h"

namespace rx::import {
namespace {

Results gather(Node &n) {
  return n.take(n.input(0), resolveAxis(n.getInt("axis"), rankOf(n.input(0))), n.input(1));
}

void requireFit(Node &n, bool fits) {
  require(fits, "indices {0} do not fit data {1}", describe(shapeOf(n.input(1))),
          describe(shapeOf(n.input(0))));
}

/// The axis along which each of a node's indices names an element.
int64_t elementAxis(Node &n) {
  Value x = n.input(0), indices = n.input(1);
  int64_t rank = rankOf(x), axis = resolveAxis(n.getInt("axis"), rank);
  requireFit(n, rankOf(indices) == rank);
  for (int64_t other : llvm::seq(rank))
    requireFit(n, other == axis || shapeOf(indices)[other] <= shapeOf(x)[other]);
  return axis;
}

Results gatherElements(Node &n) { return pickAlong(n, n.input(0), elementAxis(n), n.input(1)); }

Value fromStart(Node &n, Value index, double extent) {
  Value wrapped = n.add(index, extent);
  return n.select(n.less(index, 0), wrapped, index);
}

/// The offset in `extents` of each tuple along the last axis of `tuples`. It is out of range if any
/// part of the tuple is.
Value flatOffsets(Node &n, Value tuples, ArrayRef<int64_t> extents) {
  Value offset, isValid;
  for (int64_t i : llvm::seq(std::ssize(extents))) {
    Value part = n.take(tuples, rankOf(tuples) - 1, n.splat({}, n.getI64IntegerAttr(i)));
    if (extents.size() == 1)
      return part;
    auto extent = static_cast<double>(extents[i]);
    part = fromStart(n, part, extent);
    Value isInside = n.compare(Relation::Less, part, extent, /*isUnsigned=*/true);
    offset = offset ? n.add(n.mul(offset, extent), part) : part;
    isValid = isValid ? n.both(isValid, isInside) : isInside;
  }
  return n.select(isValid, offset, static_cast<double>(countOf(extents)));
}

Results gatherND(Node &n) {
  Value x = n.input(0), tuples = n.inputOfRank(1, 1);
  int64_t batch = n.getInt("batch_dims"), length = shapeOf(tuples).back(),
          outer = rankOf(tuples) - 1;
  requireFit(n, batch >= 0 && batch <= outer && length > 0 && batch + length <= rankOf(x) &&
                    shapeOf(x).take_front(batch) == shapeOf(tuples).take_front(batch));
  ArrayRef<int64_t> indexed = shapeOf(x).slice(batch, length);
  Shape shape(shapeOf(tuples).drop_back());
  llvm::append_range(shape, shapeOf(x).drop_front(batch + length));
  Indices at = n.dims(batch);
  llvm::append_range(at, delinearize(n.dim(std::ssize(shape)), indexed));
  llvm::append_range(at, llvm::drop_begin(n.dims(std::ssize(shape)), outer));
  return n.gather(x, at, countOf(indexed),
                  n.broadcast(flatOffsets(n, tuples, indexed), shape, axisRange(0, outer)));
}

Results oneHot(Node &n) {
  Value indices = n.convert(n.input(0), n.getI64Type(), n.isUnsigned()), values = n.input(2);
  requireShapeOf(values, 2, "values");
  int64_t depth = n.knownInt(1), axis = resolveAxis(n.getInt("axis"), rankOf(indices) + 1);
  Shape shape(shapeOf(indices));
  shape.insert(shape.begin() + axis, depth);
  requireShape(shape);
  if (n.version() >= 11)
    indices = fromStart(n, indices, static_cast<double>(depth));
  Value classes = n.positions(shape, axis),
        isHot = n.equal(n.unreduce(indices, shape, axis), classes);
  Value off = n.view(values, shape, n.getAffineConstantExpr(0));
  return n.select(isHot, n.view(values, shape, n.getAffineConstantExpr(1)), off);
}

Value swapWithLast(Node &n, Value x, int64_t axis) {
  Shape order = axisRange(0, rankOf(x));
  std::swap(order[axis], order.back());
  return n.transpose(x, order);
}

/// The positions of the first `count` elements along the last axis, in sorted order.
Value sortedPositions(Node &n, Value x, int64_t count, bool descending = false) {
  Shape shape(shapeOf(x));
  if (std::exchange(shape.back(), count) <= 1)
    return n.splat(shape, n.getI64IntegerAttr(0));
  return n.make<SortOp>(RankedTensorType::get(shape, n.getI64Type()), x, descending, false);
}

Results topK(Node &n) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(x));
  int64_t count = n.version() < 10 ? n.getInt("k") : n.knownInt(1);
  require(count >= 0 && count <= shapeOf(x)[axis], "k is {0}, but the axis has {1} elements", count,
          shapeOf(x)[axis]);
  Value keys = swapWithLast(n, n.isUnsigned() ? n.flipTopBit(x) : x, axis);
  bool largest = n.version() < 11 || n.getInt("largest") != 0;
  Value positions = swapWithLast(n, sortedPositions(n, keys, count, largest), axis);
  return {pickAlong(n, x, axis, positions), positions};
}

struct SortedIndices {
  Value keys, order;
};

/// `indices` into `extent` elements, counted from the start and sorted along their last axis. One
/// that is out of range fails the run.
SortedIndices sortIndices(Node &n, Value indices, int64_t extent) {
  Value keys = n.take(n.positions(extent, 0), 0, indices);
  Value order = sortedPositions(n, keys, shapeOf(keys).back());
  return {n.make<MaterializeOp>(pickAlong(n, keys, rankOf(keys) - 1, order)), order};
}

Value scatter(Node &n, Value data, Value keys, Value updates, int64_t axis) {
  StringRef reduction = n.getChoice("reduction", {"none", "add", "mul", "max", "min"});
  std::optional<Combiner> kind = symbolizeCombiner(reduction);
  bool isBool = elementOf(data).isInteger(1);
  // The sum of bools is their maximum.
  if (isBool && kind == Combiner::Add)
    kind = Combiner::Max;
  bool flips = (isBool || n.isUnsigned()) && (kind == Combiner::Max || kind == Combiner::Min);
  auto ordered = [&](Value x) { return flips ? n.flipTopBit(x) : x; };
  Value source = ordered(data);
  return ordered(n.make<ScatterOp>(source.getType(), source, keys, ordered(updates), axis,
                                   kind ? CombinerAttr::get(n.getContext(), *kind) : nullptr));
}

Results scatterElements(Node &n) {
  Value data = n.input(0), indices = n.input(1);
  int64_t axis = elementAxis(n);
  requireShapeOf(n.input(2), shapeOf(indices), "updates");
  if (countOf(indices) == 0)
    return data;
  auto [keys, order] = sortIndices(n, swapWithLast(n, indices, axis), shapeOf(data)[axis]);
  Value updates = pickAlong(n, n.input(2), axis, swapWithLast(n, order, axis));

  // The lines that the indices do not reach get keys that name nothing.
  Shape shape(shapeOf(data));
  shape[axis] = shapeOf(indices)[axis];
  Indices at = n.dims(rankOf(data)), guard;
  for (auto [index, reach, extent] : llvm::zip_equal(at, shapeOf(indices), shape))
    if (reach < extent)
      guard.push_back(reach - 1 - index);
  keys = n.view(swapWithLast(n, keys, axis), shape, at, guard, n.getI64IntegerAttr(-1));
  return scatter(n, data, keys, n.view(updates, shape, at, guard), axis);
}

Results scatterND(Node &n) {
  Value data = n.input(0), tuples = n.inputOfRank(1, 1);
  int64_t length = shapeOf(tuples).back();
  requireFit(n, length > 0 && length <= rankOf(data));
  ArrayRef<int64_t> indexed = shapeOf(data).take_front(length),
                    rest = shapeOf(data).drop_front(length);
  Shape shape(shapeOf(tuples).drop_back());
  int64_t count = countOf(shape), width = countOf(rest);
  llvm::append_range(shape, rest);
  requireShapeOf(n.input(2), shape, "updates");
  if (countOf(shape) == 0)
    return data;
  Value rows = n.reshape(data, {countOf(indexed), width});
  Value offsets = n.reshape(flatOffsets(n, tuples, indexed), count);
  return n.reshape(scatterRows(n, rows, offsets, n.reshape(n.input(2), {count, width})),
                   shapeOf(data));
}

Results reverseSequence(Node &n) {
  Value x = n.inputOfRank(0, 2);
  int64_t batch = n.getInt("batch_axis"), time = n.getInt("time_axis");
  require((batch == 0 && time == 1) || (batch == 1 && time == 0),
          "batch_axis and time_axis must be 0 and 1, in either order");
  ArrayRef<int64_t> shape = shapeOf(x);
  requireShapeOf(n.input(1), shape[batch], "sequence_lens");
  Value lengths = n.broadcast(checkedIndices(n, n.input(1), shape[time] + 1), shape, batch);
  Value steps = n.positions(shape, time), mirrored = n.sub(n.sub(lengths, 1), steps);
  return pickAlong(n, x, time, n.select(n.less(steps, lengths), mirrored, steps));
}

Results tensorScatter(Node &n) {
  Value cache = n.inputOfRank(0, 2), update = n.inputOfRank(1, rankOf(cache));
  Shape shape(shapeOf(cache));
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(cache)), length = shapeOf(update)[axis];
  int64_t capacity = std::exchange(shape[axis], length);
  require(axis > 0, "axis 0 is the batch; write along another");
  require(length <= capacity, "{0} updates do not fit a cache of {1}", length, capacity);
  requireShapeOf(update, shape, "update");
  Value starts = n.has(2) ? n.input(2) : n.splat(shape[0], n.getI64IntegerAttr(0));
  requireShapeOf(starts, shape[0], "write_indices");
  if (n.getChoice("mode", {"linear", "circular"}) == "linear" || length == 0)
    return overwrite(n, cache, update, axis, checkedIndices(n, starts, capacity - length + 1));
  auto period = static_cast<double>(capacity);
  starts = fromStart(n, n.binary<arith::RemSIOp>(starts, period), period);
  Value written = overwrite(n, cache, update, axis, starts);
  return overwrite(n, written, update, axis, n.sub(starts, period));
}

constexpr Operator kOperators[] = {
    {"Gather", 1, gather},
    {"GatherElements", 11, gatherElements},
    {"GatherND", 11, gatherND},
    {"OneHot", 9, oneHot},
    {"ReverseSequence", 10, reverseSequence},
    {"Scatter", 9, scatterElements},
    {"ScatterElements", 11, scatterElements},
    {"ScatterND", 11, scatterND},
    {"TensorScatter", 24, tensorScatter},
    {"TopK", 1, topK},
};

} // namespace

Value pickAlong(Node &n, Value x, int64_t axis, Value indices) {
  Indices at = n.dims(rankOf(x));
  at[axis] = n.dim(rankOf(x));
  return n.gather(x, at, shapeOf(x)[axis], indices);
}

Value checkedIndices(Node &n, Value indices, int64_t extent) {
  indices = n.convert(indices, n.getI64Type());
  // A gather would count a negative index from the end.
  return n.take(n.positions(extent, 0), 0,
                n.min(indices, static_cast<double>(extent), /*isUnsigned=*/true));
}

Value checkedUpTo(Node &n, Value indices, const Size &most, int64_t offset) {
  int64_t extent = most.bound + 1 + offset;
  indices = n.convert(indices, n.getI64Type());
  if (most.value)
    indices = n.select(n.less(indices, n.add(most.value, static_cast<double>(1 + offset))), indices,
                       static_cast<double>(extent));
  return checkedIndices(n, indices, extent);
}

Value scatterRows(Node &n, Value rows, Value indices, Value updates) {
  auto [keys, order] = sortIndices(n, indices, shapeOf(rows)[0]);
  updates = n.take(updates, 0, order);
  return scatter(n, rows, n.broadcast(keys, shapeOf(updates), 0), updates, 0);
}

Value overwrite(Node &n, Value cache, Value update, int64_t axis, Value starts, Value counts) {
  ArrayRef<int64_t> shape = shapeOf(cache);
  if (countOf(update) == 0)
    return cache;
  Value steps = n.sub(n.positions(shape, axis), n.broadcast(starts, shape, 0));
  Operand limit = static_cast<double>(shapeOf(update)[axis]);
  if (counts)
    limit = n.broadcast(counts, shape, 0);
  Value isNew = n.compare(Relation::Less, steps, limit, /*isUnsigned=*/true);
  return n.select(isNew, pickAlong(n, update, axis, n.select(isNew, steps, 0)), cache);
}

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace rx::import
