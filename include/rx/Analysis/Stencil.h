#pragma once

#include "rx/Analysis/IndexSimplifier.h"

namespace rx {

/// A map kernel as a nest of loops, with the view that its neighbouring threads read badly: a
/// sliding window, or a transpose. A tile of the loops reads a box of that view's source.
struct Stencil {
  /// One axis of the source. Its index is the loops' counters times `factors`, plus a tap.
  struct Axis {
    Shape factors;
    Interval taps;
    /// The view gives its fill value outside these indices.
    Interval valid;

    AffineExpr at(ArrayRef<AffineExpr> counters) const;
  };

  /// The part of the source that one tile reads.
  struct Box {
    /// Where it starts, relative to `Axis::at` the tile's first point.
    Shape first;
    Shape extents;
    /// Its rows are aligned vectors of this many elements.
    int64_t width;
  };

  /// The stencil with the largest source, if `kernel` has any.
  static std::optional<Stencil> of(KernelOp kernel);

  Box boxOf(ArrayRef<int64_t> tile) const;
  /// How many elements of the source lie between two steps of `loop`.
  int64_t strideOf(size_t loop) const;
  /// Whether neighbouring steps of `loop` read some of the same elements.
  bool slidesAlong(size_t loop) const;

  /// The extents of the loops, whose row-major order is that of the kernel's domain.
  Shape loops;
  ViewOp view;
  SmallVector<Axis> axes;
  /// How many of its elements each point reads.
  int64_t taps = 1;
};

/// The schedule's names for the extents of a tile, from the innermost loop outward.
inline constexpr std::array<StringLiteral, 8> kTileParameters = {
    "tile_a", "tile_b", "tile_c", "tile_d", "tile_e", "tile_f", "tile_g", "tile_h"};

} // namespace rx
