#pragma once

#include "Arithmetic.h"
#include "rx/Support/NarrowFormat.h"

// Inside a graph, each element of a narrow format is an i8: an integer's value, or a float's code.
// Converting is ordinary arithmetic, so no pass or target needs to know these formats.

namespace rx::import {

/// The elements in `stored`, which is a tensor as files and buffers hold it.
Value unpack(Arithmetic &b, Value stored, const NarrowFormat &format, ArrayRef<int64_t> shape);
Value pack(Arithmetic &b, Value elements, const NarrowFormat &format);

/// The element whose code is in the low bits of `x`.
Value fromLowBits(Arithmetic &b, Value x, const NarrowFormat &format);

/// The f32 that each code of a float format stands for.
Value decodeFloat(Arithmetic &b, Value codes, const NarrowFormat &format);

struct Rounding {
  enum class Direction : uint8_t { Up, Down, Nearest };

  /// Whether what is out of range becomes the largest number, and not infinity or NaN.
  bool saturates = true;
  /// For powers of two. Every other format rounds to nearest, ties to even.
  Direction direction = Direction::Up;
};

/// The codes for `x`, which is f32 or f64.
Value encodeFloat(Arithmetic &b, Value x, const NarrowFormat &format, Rounding rounding);

} // namespace rx::import
