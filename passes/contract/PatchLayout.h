#pragma once

#include "Staircase.h"

namespace rx {

/// Where a fresh operand is read: the position at which each index of the result starts, and how
/// far each tap lies from there.
struct Window {
  int taps = 1;
  Staircase indices, tapOffsets;
};

/// Which indices of the result a tile takes, and which positions it keeps in LDS for them.
struct PatchLayout {
  /// A tile of consecutive indices, and every position between the first that it reads and the
  /// last.
  static PatchLayout flat(const Window &window, int indices);
  /// A tile of `runs` runs of `length`, from consecutive rows of an image, and just the rectangle
  /// that it reads. Fails if the result has no longer rows, or their taps share nothing.
  static std::optional<PatchLayout> boxed(const Window &window, int64_t count, int runs,
                                          int length);

  /// How many positions, with and without padding.
  int rows = 0, slots = 0;
  /// How many come before the first tap of the tile's first index, and of any index.
  int lead = 0, firstTap = 0;
  int phases = 1;

  /// If boxed: the indices in a row and the rows in an image.
  int64_t rowLength = 0, imageRows = 1;
  int runs = 1;
  /// The patch is lines of `lineLength` positions, which start `linePitch` apart.
  int64_t linePitch = 0;
  int lineLength = 0;
};

} // namespace rx
