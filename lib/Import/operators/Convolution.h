#pragma once

#include "Window.h"

namespace rx::import {

/// The operands of a convolution, with its channels split into groups.
struct Convolution {
  Convolution(Node &n, Value x, Value w, bool isTransposed);

  /// [batch, group, channel, outputs..., kernels...]
  Value windows(Node &n, ArrayRef<Slide> slides) const;
  /// Reads `grouped`, which is [batch, group, filter, ...], at `spatial`.
  Value ungroup(Node &n, Value grouped, ArrayRef<Slide> slides, ArrayRef<AffineExpr> spatial,
                ArrayRef<AffineExpr> guard = {}) const;

  Value x, w;
  int64_t groups, batch = 0;
  /// Inputs and outputs of one group.
  int64_t channels = 0, filters = 0;
  ArrayRef<int64_t> image, kernel;
};

/// Conv with the node's attributes, and no bias.
Value convolve(Node &n, Value x, Value w);
/// Adds that input, if there is one, to each channel of `y`.
Value addChannelBias(Node &n, Value y, size_t input);

} // namespace rx::import
