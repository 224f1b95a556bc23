// Reads a tensor at positions that are known only at run time.
#pragma once

#include "Arithmetic.h"

namespace rx::import {

/// The elements that are blended at each position, and their weights. Both are shaped
/// [batch, tap, position]. An index of -1 reads a zero. A lone tap may have no weight.
struct Taps {
  Value indices, weights;
  /// How many elements the indices choose from.
  int64_t extent;
};

enum class Filter : uint8_t { Nearest, Linear, Cubic };

struct SampledAxis {
  /// [batch, position], in units of elements.
  Value at;
  int64_t extent;
  /// Moves the taps, as floats, into the axis. One that is left outside reads a zero.
  std::function<Value(Value)> border;
};

/// Keys' cubic convolution kernel, at distances up to 2.
Value cubicWeights(Arithmetic &b, Value distance, double a);

/// The taps around each position, as row-major offsets into all of `axes`.
Taps tapsAround(Arithmetic &b, ArrayRef<SampledAxis> axes, Filter filter);

/// Each tap's element of `x`, which is [batch, channel, extent], times its weight. The result is
/// [batch, channel, tap, position].
Value weighTaps(Arithmetic &b, Value x, const Taps &taps);

/// The float type in which elements of `x` are blended.
Type blendedTypeOf(Value x);

} // namespace rx::import
