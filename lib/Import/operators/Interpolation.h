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

/// Maps whole positions, which are floats, into an axis. What it leaves outside reads a zero.
using Border = function_ref<Value(Value)>;

/// The taps along an axis of `extent` around `at`, which is [batch, position].
Taps tapsAround(Arithmetic &b, Value at, int64_t extent, Filter filter, Border border = {});

/// Every pair of taps of two neighbouring axes, as taps of both flattened together.
Taps combine(Arithmetic &b, const Taps &outer, const Taps &inner);

/// Each tap's element of `x`, which is [batch, channel, extent], times its weight. The result is
/// [batch, channel, tap, position].
Value weighTaps(Arithmetic &b, Value x, const Taps &taps);

/// The float type in which elements of `x` are blended.
Type blendedTypeOf(Value x);

} // namespace rx::import
