#include "PatchLayout.h"

#include <numeric>

namespace rx {

/// No patch this large fits.
static int bounded(int64_t positions) {
  return static_cast<int>(std::min<int64_t>(positions, 1 << 16));
}

PatchLayout PatchLayout::flat(const Window &window, int indices) {
  Interval reach = window.indices.reach(indices), taps = window.tapOffsets.rangeBelow(window.taps);
  int64_t lead = -reach.min - taps.min;
  return {.rows = bounded(lead + reach.max + taps.max + 1),
          .lead = bounded(lead),
          .firstTap = bounded(-taps.min),
          .phases = window.indices.phases()};
}

std::optional<PatchLayout> PatchLayout::boxed(const Window &window, int64_t count, int runs,
                                              int length) {
  SmallVector<int64_t> periods = window.indices.periods();
  auto *row = llvm::upper_bound(periods, length);
  // Every run must have the same offsets.
  if (row == periods.end() || *row >= count ||
      (row != periods.begin() && length % *std::prev(row) != 0))
    return std::nullopt;
  int64_t rowStride = window.indices.at(*row), pitch = rowStride;
  int64_t firstTap = -window.tapOffsets.rangeBelow(window.taps).min;
  SmallVector<int64_t> tapPeriods = window.tapOffsets.periods();
  if (tapPeriods.size() < 2 || rowStride <= 0 || window.indices.rangeBelow(length).min < 0 ||
      firstTap > std::numeric_limits<int>::max() / 2)
    return std::nullopt;
  for (int64_t period : llvm::drop_begin(tapPeriods))
    pitch = std::gcd(pitch, window.tapOffsets.at(period));

  struct Corner {
    int64_t line = 0, x = 0;
    void include(int64_t offset, int64_t pitch) {
      line = std::max(line, offset / pitch);
      x = std::max(x, offset % pitch);
    }
  } ofIndices, ofTaps;
  for (int64_t index : llvm::seq(length))
    ofIndices.include(window.indices.at(index), pitch);
  for (int64_t tap : llvm::seq(window.taps))
    ofTaps.include(window.tapOffsets.at(tap) + firstTap, pitch);

  // A line starts with the first phase. A row's offset is whole lines, so any pitch suits that.
  int phases =
      ofIndices.line > 0 && pitch % window.indices.phases() != 0 ? 1 : window.indices.phases();
  // Where neighbouring lanes read two lines, those must lie in different banks.
  int64_t width = ofIndices.x + ofTaps.x + 1;
  auto lineLength =
      static_cast<int64_t>(ofIndices.line > 0 ? llvm::alignTo(width, 8 * phases, 4 * phases)
                                              : llvm::alignTo(width, phases));
  int64_t lines = (runs - 1) * (rowStride / pitch) + ofIndices.line + ofTaps.line + 1;
  return PatchLayout{
      .rows = bounded(lines * lineLength),
      .lead = static_cast<int>(firstTap),
      .firstTap = static_cast<int>(firstTap),
      .phases = phases,
      .rowLength = *row,
      .imageRows =
          (std::next(row) == periods.end() ? count : std::min(*std::next(row), count)) / *row,
      .runs = runs,
      .linePitch = pitch,
      .lineLength = bounded(lineLength)};
}

} // namespace rx
