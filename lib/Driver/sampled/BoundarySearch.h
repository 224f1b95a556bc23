#pragma once

#include "BlockRunner.h"

namespace rx {

/// The block that comes nearest to one side of a boundary in a buffer.
struct BoundaryBlock {
  size_t buffer;
  /// An index into `kBoundaries`.
  size_t boundary;
  Footprint::Side side;
  int64_t block;
  /// In bytes; `Footprint::kNever` if no block was seen on that side.
  int64_t gap;

  void consider(int64_t other, const Footprint &footprint) {
    if (footprint.gaps[boundary][side] < gap) {
      gap = footprint.gaps[boundary][side];
      block = other;
    }
  }
};

/// Searches for both sides of each boundary that lies inside a buffer. It learns where blocks go
/// by running some, and assumes no order among them.
Result<std::vector<BoundaryBlock>> findBoundaryBlocks(BlockRunner &runner, int64_t blocks);

} // namespace rx
