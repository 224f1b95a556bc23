#include "Selection.h"

#include "Operators.h"
#include "control/Repeat.h"
#include "rx/IR/Indexed.h"
#include "rx/IR/Scan.h"
#include "sizes/Arrange.h"

namespace rx::import {

/// How many of the vector `flags` hold, up to and including each.
static Value runningCount(Node &n, Value flags) {
  Type counter = countOf(flags) <= INT32_MAX ? n.getI32Type() : n.getI64Type();
  return n.convert(n.make<ScanOp>(Combiner::Add, n.convert(flags, counter), 0, nullptr),
                   n.getI64Type());
}

Value offsetsOf(Node &n, Value flags) {
  int64_t count = countOf(flags);
  if (count == 0)
    return n.splat(0, n.getI64IntegerAttr(0));
  flags = n.reshape(n.sizes.mask(n, flags, n.getBoolAttr(false)), count);
  Value counts = runningCount(n, flags);
  Value total = n.view(counts, {}, n.getAffineConstantExpr(count - 1));
  Size size = n.sizes.computed(n, n.sizes.within(total, count).scalar(n));
  // Of the elements with `k` flags before them, the last is the one with flag `k`.
  Value keys = n.sub(counts, n.convert(flags, n.getI64Type()));
  Value none = n.splat(size.extent(), n.getI64IntegerAttr(0));
  Value offsets = n.make<ScatterOp>(none.getType(), none, keys, n.positions(count, 0), 0, nullptr);
  return n.sizes.give(n, offsets, size);
}

Value coordinatesOf(Node &n, Value offsets, ArrayRef<int64_t> shape) {
  Shape strides, extents;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    strides.push_back(std::max<int64_t>(countOf(shape.drop_front(axis + 1)), 1));
    extents.push_back(std::max<int64_t>(extent, 1));
  }
  int64_t rank = std::ssize(shape);
  Value outer = n.binary<arith::DivSIOp>(n.broadcast(offsets, {countOf(offsets), rank}, 0),
                                         n.constant(rank, strides));
  return n.sizes.give(n, n.binary<arith::RemSIOp>(outer, n.constant(rank, extents)),
                      {n.sizes.of(offsets).front(), rank});
}

namespace {

Results nonZero(Node &n) {
  Value x = n.input(0);
  Value flags = n.sizes.give(n, n.convert(x, n.getI1Type()), n.sizes.of(x));
  return moveAxis(n, coordinatesOf(n, offsetsOf(n, flags), shapeOf(x)), 0, 1);
}

/// Input 0 and the axis that the node names, or else its elements as a vector.
std::pair<Value, int64_t> inputAndAxis(Node &n) {
  Value x = n.input(0);
  if (n.find("axis"))
    return {x, resolveAxis(n.getInt("axis"), rankOf(x))};
  return {flatten(n, x), 0};
}

Results compress(Node &n) {
  auto [x, axis] = inputAndAxis(n);
  Value flags = n.input(1);
  require(rankOf(flags) == 1, "the condition must be a vector, not {0}", describe(shapeOf(flags)));
  Size length = n.sizes.of(x)[axis];
  flags = n.sizes.give(n, n.sizes.mask(n, flags, n.getBoolAttr(false)), length);
  Value kept = offsetsOf(n, flags);
  return readAlong(n, x, axis, kept, n.sizes.of(kept).front());
}

/// The positions of the vector's elements in ascending order. Equal ones keep theirs.
Value orderOf(Node &n, Value keys) {
  if (countOf(keys) <= 1)
    return n.positions(countOf(keys), 0);
  return n.make<SortOp>(typeOf(keys).clone(n.getI64Type()), keys, false, false);
}

/// The positions of the matrix's rows in dictionary order: a stable sort for each column, from the
/// last to the first.
Value orderOfRows(Node &n, Value rows) {
  int64_t width = shapeOf(rows)[1];
  if (width == 1)
    return orderOf(n, n.reshape(rows, shapeOf(rows)[0]));
  Repetition columns{
      .name = n.outputName(),
      .limit = Size(width).scalar(n),
      .scanned = {n.view(rows, {width, shapeOf(rows)[0]}, {n.dim(1), width - 1 - n.dim(0)})},
      .initial = {n.positions(shapeOf(rows)[0], 0)}};
  return repeat(n, columns,
                [&](const Trip &trip) {
                  Value order = trip.states.front();
                  return TripResults{
                      {}, {n.take(order, 0, orderOf(n, n.take(trip.rows.front(), 0, order)))}};
                })
      .states.front();
}

/// The slices of `x` along `axis` as the rows of a matrix that `rx.sort` orders as ONNX does.
Value comparableRows(Node &n, Value x, int64_t axis) {
  x = moveAxis(n, x, axis, 0);
  x = n.sizes.mask(n, x, n.getZeroAttr(elementOf(x)));
  x = n.reshape(x, {shapeOf(x)[0], countOf(shapeOf(x).drop_front())});
  if (elementOf(x).isInteger(1))
    return n.convert(x, n.getI32Type());
  return n.isUnsigned() ? n.flipTopBit(x) : x;
}

/// Whether each row of the matrix differs from the one before. All NaNs are one value.
Value startsRun(Node &n, Value rows) {
  Value before = n.view(rows, shapeOf(rows), {n.dim(0) - 1, n.dim(1)}, n.dim(0) - 1);
  Value alike = n.equal(rows, before);
  if (isFloat(rows))
    alike = n.any(alike, n.both(n.isNan(rows), n.isNan(before)));
  Value differs = n.select(alike, n.splat({}, n.getI32IntegerAttr(0)), 1);
  return n.any(n.less(0, n.reduce(Combiner::Max, differs, 1)),
               n.equal(n.positions(shapeOf(rows)[0], 0), 0));
}

Results unique(Node &n) {
  auto [x, axis] = inputAndAxis(n);
  Size length = n.sizes.of(x)[axis];
  if (length.bound == 0) {
    Value none = n.splat(0, n.getI64IntegerAttr(0));
    return {x, none, none, none};
  }
  Value rows = comparableRows(n, x, axis), order = orderOfRows(n, rows);
  if (length.value) {
    Value isPadding = n.compare(Relation::GreaterOrEqual, order, length.value);
    order = n.take(order, 0, orderOf(n, n.convert(isPadding, n.getI32Type())));
  }
  Value isFirst = startsRun(n, n.take(rows, 0, order));
  Value starts = offsetsOf(n, n.sizes.give(n, isFirst, length));
  Size size = n.sizes.of(starts).front();

  Value next = n.add(n.positions(size.extent(), 0), 1);
  Value ends =
      n.select(n.less(next, size.scalar(n)), readAlong(n, starts, 0, next, size), length.scalar(n));
  Value indices = n.take(order, 0, starts), counts = n.sub(ends, starts);
  Value inverse = n.take(n.sub(runningCount(n, isFirst), 1), 0, orderOf(n, order));
  if (!n.getInt("sorted")) {
    Value byFirst =
        orderOf(n, maskFrom(n, indices, 0, size.scalar(n), n.getI64IntegerAttr(INT64_MAX)));
    indices = n.take(indices, 0, byFirst);
    counts = n.take(counts, 0, byFirst);
    inverse = readAlong(n, orderOf(n, byFirst), 0, inverse, length);
  }
  return {readAlong(n, x, axis, indices, size), n.sizes.give(n, indices, size),
          n.sizes.give(n, inverse, length), n.sizes.give(n, counts, size)};
}

constexpr Operator kOperators[] = {
    {"Compress", 9, compress},
    {"NonZero", 9, nonZero},
    {"Unique", 11, unique},
};

} // namespace

ArrayRef<Operator> selectionOperators() { return kOperators; }

} // namespace rx::import
