#pragma once

#include "Operators.h"
#include "TrueSizes.h"

namespace rx::import {

/// Whether an operator is still right if it reads across a true size with the padding masked. One
/// that takes the extent for the number of elements is not.
enum class Across : uint8_t { Refuse, Mask };

/// Builds `entry` on the extents of the node's inputs, and follows their true sizes through the ops
/// that it makes. Refuses if one of those moves elements along such an axis.
Results buildAndCarrySizes(const Operator &entry, Node &n, Across across = Across::Refuse);

/// Refuses, as the operator cannot be built on the sizes that its inputs have.
void requireSupport(Node &n, bool isSupported);

// For the builders that `buildAndCarrySizes` calls. With fixed sizes, these add nothing to the IR.

/// The true sizes of `x`. An axis along which it only repeats or counts is taken as fixed.
Sizes sizesOf(Node &n, Value x);
/// What `build` makes of `inputs`, with the sizes that it gives the result through `n.sizes`, which
/// knows those of the inputs. Nothing that it reads is masked for it.
Value bySizes(Node &n, ArrayRef<Value> inputs, function_ref<Value(ArrayRef<Value>)> build);
/// `x`, which only repeats or counts along the axes that vary, at these sizes.
Value withSizes(Node &n, Value x, ArrayRef<Size> sizes);
/// What `build` makes of `x`, with `fill` in the padding along `axes`. It must keep the shape, and
/// work along no other axes.
Value withPaddingFilled(Node &n, Value x, ArrayRef<int64_t> axes, TypedAttr fill,
                        function_ref<Value(Value)> build);
/// `x`, whose `axis` must be as large as `likeAxis` of `like` unless it is fixed at 1, with the
/// same extent too.
Value fitAxis(Node &n, Value x, int64_t axis, Value like, int64_t likeAxis);
/// `x`, broadcast by NumPy's rule to the shape of `like`.
Value stretchLike(Node &n, Value x, Value like);
Value meanOf(Node &n, Value x, ArrayRef<int64_t> axes, bool isUnsigned = false);

} // namespace rx::import
