#pragma once

#include "Operators.h"

namespace rx::import {

/// `number = (stored - zero) * scale`. Both broadcast to the tensor, and `zero` may be null.
struct Scaling {
  Value scale, zero;

  /// From inputs `index` and `index + 1`, which have one element each.
  static Scaling perTensor(Node &n, size_t index);
};

/// Input `index` as f32, or null if it is absent or all zeros.
Value zeroPoint(Node &n, size_t index);
/// Repeats each element of `x` `block` times along `axis`, to make `shape`.
Value repeatBlocks(Node &n, Value x, ArrayRef<int64_t> shape, int64_t axis, int64_t block);

/// Elements of any type, as f32.
Value numbersOf(Node &n, TypedValue x);
Value dequantize(Node &n, TypedValue x, Scaling scaling);
/// Rounds `x`, which is already divided by its scale, and declares that the result has type `to`.
Value roundTo(Node &n, Value x, Value zero, DataType to, bool saturates = true);
Value quantize(Node &n, Value x, Scaling scaling, DataType to);

/// `x` as uint8, with the scaling that fits its range. The zero point is f32.
std::pair<Value, Scaling> quantizeDynamically(Node &n, Value x);

} // namespace rx::import
