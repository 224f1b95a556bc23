#include "Source.h"

#include <numeric>

namespace rx::reference {

static Column evaluateIndex(AffineExpr expr, ArrayRef<Column> coordinates, size_t count) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return coordinates[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Column(count, constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Column lhs = evaluateIndex(binary.getLHS(), coordinates, count);
  Column rhs = evaluateIndex(binary.getRHS(), coordinates, count);
  auto combine = [&](auto function) {
    std::transform(lhs.begin(), lhs.end(), rhs.begin(), lhs.begin(), function);
    return std::move(lhs);
  };
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return combine(std::plus());
  case AffineExprKind::Mul:
    return combine(std::multiplies());
  case AffineExprKind::Mod:
    return combine([](int64_t a, int64_t b) { return llvm::mod(a, b); });
  case AffineExprKind::FloorDiv:
    return combine([](int64_t a, int64_t b) { return llvm::divideFloorSigned(a, b); });
  default:
    return combine([](int64_t a, int64_t b) { return llvm::divideCeilSigned(a, b); });
  }
}

static SmallVector<Column> coordinatesOf(Column offsets, ArrayRef<int64_t> shape) {
  for (int64_t &offset : offsets)
    offset = std::max<int64_t>(offset, 0);
  SmallVector<Column> coordinates(shape.size(), Column(offsets.size()));
  for (size_t axis = shape.size(); axis-- > 0;) {
    uint64_t extent = shape[axis];
    for (size_t i = 0; extent > 1 && i < offsets.size(); ++i) {
      uint64_t offset = offsets[i];
      offsets[i] = static_cast<int64_t>(offset / extent);
      coordinates[axis][i] = static_cast<int64_t>(offset % extent);
    }
  }
  return coordinates;
}

Column Source::baseOffsets(const Column &offsets) const {
  size_t count = offsets.size();
  SmallVector<Column> coordinates = coordinatesOf(offsets, type.getShape());
  // The sign of a bitwise or is set if that of any term is.
  Column skipped = offsets, outside(count), result(count);
  if (std::optional<AffineMap> guard = view.getGuard())
    for (AffineExpr condition : guard->getResults()) {
      Column values = evaluateIndex(condition, coordinates, count);
      for (size_t i = 0; i < count; ++i)
        skipped[i] |= values[i];
    }
  for (auto [expr, extent] : llvm::zip(view.getMap().getResults(), base->type.getShape())) {
    Column index = evaluateIndex(expr, coordinates, count);
    for (size_t i = 0; i < count; ++i) {
      outside[i] |= index[i] | (extent - 1 - index[i]);
      result[i] = result[i] * extent + index[i];
    }
  }
  for (size_t i = 0; i < count; ++i) {
    if (skipped[i] >= 0 && outside[i] < 0)
      *strayView = view;
    if ((skipped[i] | outside[i]) < 0)
      result[i] = -1;
  }
  return result;
}

template <class T>
void Source::read(const Column &offsets, T *out) const {
  if (view) {
    Column inner = baseOffsets(offsets);
    T fill = view.getFill() ? cellOf<T>(*view.getFill()) : T();
    for (size_t i = 0; i < offsets.size(); ++i)
      if (offsets[i] >= 0)
        out[i] = fill;
    return base->read(inner, out);
  }
  T uniform = splat ? cellOf<T>(splat) : T();
  const T *cells = splat ? nullptr : cellsOf<T>(*stored).data();
  for (size_t i = 0; i < offsets.size(); ++i)
    if (offsets[i] >= 0)
      out[i] = cells ? cells[offsets[i]] : uniform;
}

template <class T>
void Source::readRange(int64_t first, int64_t count, T *out) const {
  if (stored) {
    std::copy_n(cellsOf<T>(*stored).data() + first, count, out);
    return;
  }
  for (int64_t done = 0; done < count; done += kBatch) {
    Column offsets(std::min(kBatch, count - done));
    std::iota(offsets.begin(), offsets.end(), first + done);
    read(offsets, out + done);
  }
}

Tensor Source::store() const {
  Tensor tensor = zeros(type);
  withCellType(type,
               [&]<class T>() { readRange(0, type.getNumElements(), cellsOf<T>(tensor).data()); });
  return tensor;
}

template void Source::read(const Column &, double *) const;
template void Source::read(const Column &, int64_t *) const;
template void Source::readRange(int64_t, int64_t, double *) const;
template void Source::readRange(int64_t, int64_t, int64_t *) const;

} // namespace rx::reference
