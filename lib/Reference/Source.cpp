#include "Source.h"

#include <numeric>

namespace rx::reference {

Column Source::baseOffsets(const Column &offsets) const {
  size_t count = offsets.size();
  Points points(offsets, type.getShape());
  Column skipped = points.signsOf(view.getGuard().value_or(AffineMap()));
  Column outside(count), result(count);
  for (auto [expr, extent] : llvm::zip(view.getMap().getResults(), base->type.getShape())) {
    Column index = points.valuesOf(expr);
    for (size_t i = 0; i < count; ++i) {
      outside[i] |= index[i] | (extent - 1 - index[i]);
      result[i] = result[i] * extent + index[i];
    }
  }
  for (size_t i = 0; i < count; ++i) {
    skipped[i] |= offsets[i];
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
