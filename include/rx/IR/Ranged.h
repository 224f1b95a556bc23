// A model whose input sizes range is compiled at its largest sizes. These attributes, each an
// `ExtentsAttr` over the named dimensions, say how much of that is in use.
#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// On an argument or a result: its true shape. In the IR the rest is padding, which may hold
/// anything. In memory there is none: the tensor lies row-major at its true shape.
inline constexpr StringLiteral kRangedShapeAttr = "rx.ranged_shape";
/// On a scalar argument, which is no input of the model: the one size that the runtime puts there.
inline constexpr StringLiteral kHostSizeAttr = "rx.host_size";
/// On the module: pairs of one expression and a message. In this order, a run fails with the
/// message unless the expression is positive. The IR is right only for sizes that pass them all.
inline constexpr StringLiteral kRequiresAttr = "rx.requires";
/// On the module: the `#rx.dimension`s that range in its package, as far as they go in this bucket.
inline constexpr StringLiteral kBucketAttr = "rx.bucket";
/// On a kernel: the sizes that it takes as integers, after all its other arguments.
inline constexpr StringLiteral kLiveAttr = "rx.live";

} // namespace rx
