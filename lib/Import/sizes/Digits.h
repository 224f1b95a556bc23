// A reshape that merges axes which vary moves no elements: the merged axis keeps their padding
// between its elements, and they are its *digits*.
#pragma once

#include "TrueSizes.h"

namespace rx::import {

/// The axis that is `digits` merged, the outermost first.
Size joinDigits(SizedBuilder &n, ArrayRef<Size> digits);

/// `x` as a view of sizes `wanted`, which must hold as many elements. Null if elements would have
/// to move, or a size depends on data.
Value regroup(SizedBuilder &n, Value x, ArrayRef<Size> wanted);

/// For each element of a tensor of sizes `to`, its offset in one of sizes `from` that has the same
/// elements in the same order. `zero` is a scalar.
Value offsetsBetween(SizedBuilder &n, ArrayRef<Size> from, ArrayRef<Size> to, Value zero);

/// `x` with the elements along `axis` moved to where `size`, which is as large, has them.
Value relayout(SizedBuilder &n, Value x, int64_t axis, const Size &size);
/// `x` with all padding along `axis`, or along each axis, at the end.
Value compact(SizedBuilder &n, Value x, int64_t axis);
Value compact(SizedBuilder &n, Value x);

} // namespace rx::import
