#pragma once

#include "Node.h"

namespace rx::import {

/// The angles by which rotary embeddings turn pairs of channels.
struct Rotation {
  /// Looks up `positions`, which are [batch or 1, position], in tables of cosines and sines.
  static Rotation at(Node &n, Value positions, Value cosines, Value sines, bool isInterleaved);

  /// Turns the leading channels of `x`, which is [batch, head, position, channel].
  Value apply(Node &n, Value x) const;

  /// [batch or 1, position, pair]
  Value cosines, sines;
  /// Whether a pair is two neighbours, or one channel from each half.
  bool isInterleaved;
};

} // namespace rx::import
