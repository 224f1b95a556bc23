#pragma once

#include "Tiles.h"

namespace rx {

/// How often a block's main loop goes round. A step loads a patch of a fresh operand; a turn
/// multiplies one stage.
struct Loop {
  Loop(const Target &target, const MatmulShape &shape, const Tiles &tiles);

  /// The tile as the matrix instruction sees it, where a fresh operand is the left one.
  int left, right;
  int64_t steps, turns;
  int stageBytes;
  /// Chunks of the patch that each thread loads in a step.
  int visits;
  bool carries;
};

/// The modelled time of the whole launch.
double modelSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles);

} // namespace rx
