#include "rx/IR/Indexed.h"

#include "Bounds.h"
#include "Source.h"

#include <numeric>

namespace rx::reference {
namespace {

/// Whether element `a` of `left` must come before element `b` of `right`.
bool precedes(SortOp op, const Tensor &left, int64_t a, const Tensor &right, int64_t b) {
  auto isBelow = [](auto x, auto y) { return x < y || (std::isnan(y) && !std::isnan(x)); };
  auto isBefore = [&](auto x, auto y) {
    return op.getDescending() ? isBelow(y, x) : isBelow(x, y);
  };
  unsigned bits = left.type.getElementTypeBitWidth();
  return left.isFloat() ? isBefore(left.floats[a], right.floats[b])
                        : isBefore(asSigned(bits, left.ints[a]), asSigned(bits, right.ints[b]));
}

/// The positions of the row of `keys` that begins at `start`, in sorted order.
Column orderOf(SortOp op, const Tensor &keys, int64_t start) {
  Column order(op.getLength());
  std::iota(order.begin(), order.end(), 0);
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return a < b ? !precedes(op, keys, start + b, keys, start + a)
                 : precedes(op, keys, start + a, keys, start + b);
  });
  return order;
}

/// The distance between neighbours along the axis, in every operand.
int64_t strideOf(ScatterOp op) { return countOf(shapeOf(op).drop_front(op.getAxis() + 1)); }

} // namespace

Tensor evaluateSort(Operation *sort, const Source &source) {
  auto op = cast<SortOp>(sort);
  Tensor keys = source.store(), result{op.getType()};
  for (int64_t start = 0; start < countOf(op.getSource()); start += op.getLength())
    llvm::append_range(result.ints,
                       ArrayRef<int64_t>(orderOf(op, keys, start)).take_front(op.getKept()));
  return result;
}

Tensor evaluateScatter(Operation *scatter, ArrayRef<const Source *> operands, bool plainFloat32) {
  auto op = cast<ScatterOp>(scatter);
  Tensor result = operands[0]->store(), keys = operands[1]->store(), updates = operands[2]->store();
  int64_t stride = strideOf(op), extent = shapeOf(op)[op.getAxis()];
  for (int64_t from = 0; from < std::ssize(keys.ints); ++from) {
    int64_t key = keys.ints[from], line = from / stride / op.getUpdatesPerLine();
    if (key < 0 || key >= extent)
      continue;
    int64_t to = (line * extent + key) * stride + from % stride;
    if (op.getKind())
      combineInto(result, to, *op.getKind(), updates, from, plainFloat32);
    else
      withCellType(result.type,
                   [&]<class T>() { cellsOf<T>(result)[to] = cellsOf<T>(updates)[from]; });
  }
  return result;
}

Bounds PointwiseEvaluator::sort(Operation *anchor, ArrayRef<int64_t> offsets) {
  auto op = cast<SortOp>(anchor);
  Bounds result = zeroBounds(elementOf(op), offsets.size()), keys;
  Column row(op.getLength(), -1), byLow, byHigh;
  for (auto [index, offset] : llvm::enumerate(offsets)) {
    if (int64_t start = offset / op.getKept() * op.getLength(); row.front() != start) {
      std::iota(row.begin(), row.end(), start);
      keys = at(op.getSource(), row);
      byLow = orderOf(op, keys.low, 0);
      byHigh = orderOf(op, keys.high, 0);
    }
    // Rounding may swap a key with a neighbour whose bounds it meets.
    int64_t rank = offset % op.getKept(), position = byLow[rank];
    auto mayPass = [&](int64_t a, int64_t b) {
      return precedes(op, keys.low, b, keys.high, a) || precedes(op, keys.high, b, keys.low, a);
    };
    result.low.ints[index] = result.high.ints[index] = position;
    if (position != byHigh[rank] || (rank > 0 && mayPass(byLow[rank - 1], position)) ||
        (rank + 1 < op.getLength() && mayPass(position, byLow[rank + 1])))
      makeUnknown(result, index);
  }
  return result;
}

Bounds PointwiseEvaluator::scatter(Operation *anchor, int64_t offset) {
  auto op = cast<ScatterOp>(anchor);
  int64_t stride = strideOf(op), extent = shapeOf(op)[op.getAxis()];
  Column line, mine;
  for (int64_t update : llvm::seq(op.getUpdatesPerLine()))
    line.push_back((offset / stride / extent * op.getUpdatesPerLine() + update) * stride +
                   offset % stride);
  Bounds keys = at(op.getKeys(), line);
  for (auto [update, key] : llvm::zip_equal(line, keys.low.ints))
    if (key == offset / stride % extent)
      mine.push_back(update);
  if (mine.empty())
    return at(op.getSource(), offset);
  if (!op.getKind())
    return at(op.getUpdates(), mine.back());
  Accumulator total(*op.getKind(), elementOf(op));
  total.add(at(op.getSource(), offset));
  total.add(at(op.getUpdates(), mine));
  return total.finish();
}

} // namespace rx::reference
