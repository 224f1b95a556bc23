// Changes of layout that are right for bounded tensors too.
#pragma once

#include "TrueSizes.h"

namespace rx::import {

/// The number of elements in a tensor of these sizes.
Size productOf(SizedBuilder &n, ArrayRef<Size> sizes);

/// The elements of `x` in the same order. It fails the run unless they fill `wanted`.
Value reshapeTo(SizedBuilder &n, Value x, ArrayRef<Size> wanted);
/// The same, but the result may have digits.
Value reshapeInPlace(SizedBuilder &n, Value x, ArrayRef<Size> wanted);
Value flatten(SizedBuilder &n, Value x);

/// `x` with its axis `from` at `to`.
Value moveAxis(SizedBuilder &n, Value x, int64_t from, int64_t to);

/// `x` with zeros in the padding along `axis`, if its size ranges. What moves elements along that
/// axis does not need this to be right, but only a mask lets the work before it skip the padding.
Value hidePadding(SizedBuilder &n, Value x, int64_t axis);
Value hidePadding(SizedBuilder &n, Value x);

/// `x` with `size` elements along `axis`. `indices`, a vector of that extent, says which. Those
/// that are outside `x` give padding.
Value readAlong(SizedBuilder &n, Value x, int64_t axis, Value indices, const Size &size);
/// A new tensor with the extent of `size` along `axis`: `x` from position `offset` on, which is a
/// scalar, and the tensor `fill` around it.
Value shiftAlong(SizedBuilder &n, Value x, int64_t axis, Value offset, const Size &size,
                 Value fill);

/// The i64 `indices` into `size` elements, counted from the start. One that is out of range becomes
/// `extent`, so that it is not taken for padding.
Value indexWithin(Arithmetic &b, Value indices, Value size, Operand extent);

/// `tail` after the true size of `head`. The two have the same sizes along all axes but `axis`.
Value append(SizedBuilder &n, Value head, Value tail, int64_t axis);
Value concatenate(SizedBuilder &n, ArrayRef<Value> parts, int64_t axis);
/// Joins `parts` along a new `axis`.
Value stack(SizedBuilder &n, ArrayRef<Value> parts, int64_t axis);

/// The sizes that NumPy's rule gives. Changes `operands` so that it gives the same on their
/// extents.
Sizes broadcastTogether(SizedBuilder &n, MutableArrayRef<Value> operands);

} // namespace rx::import
