#include "Operators.h"

namespace rx::import {
namespace {

Results gather(Node &n) {
  return n.take(n.input(0), resolveAxis(n.getInt("axis"), rankOf(n.input(0))), n.input(1));
}

void requireFit(Node &n, bool fits) {
  require(fits, "indices {0} do not fit data {1}", describe(shapeOf(n.input(1))),
          describe(shapeOf(n.input(0))));
}

Results gatherElements(Node &n) {
  Value x = n.input(0), indices = n.input(1);
  int64_t rank = rankOf(x), axis = resolveAxis(n.getInt("axis"), rank);
  requireFit(n, rankOf(indices) == rank);
  for (int64_t other : llvm::seq(rank))
    requireFit(n, other == axis || shapeOf(indices)[other] <= shapeOf(x)[other]);
  Indices at = n.dims(rank);
  at[axis] = n.dim(rank);
  return n.gather(x, at, shapeOf(x)[axis], indices);
}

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
  require(shapeOf(values) == ArrayRef<int64_t>(2), "values must have shape [2], not {0}",
          describe(shapeOf(values)));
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

constexpr Operator kOperators[] = {
    {"Gather", 1, gather},
    {"GatherElements", 11, gatherElements},
    {"GatherND", 11, gatherND},
    {"OneHot", 9, oneHot},
};

} // namespace

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace rx::import
