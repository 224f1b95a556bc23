#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// If `view` reads every source element exactly once, as reshapes, transposes and flips do, the
/// map from a source element to its place in the result.
std::optional<AffineMap> invertRelayout(ViewOp view);

/// Likewise for a view that leaves some elements out and reads the others once. Those left out map
/// to places outside the result.
std::optional<AffineMap> invertCrop(ViewOp view);

/// The indices in `op`'s source of the element at `position` among those that result `kept`
/// combines.
Indices reducedElement(ReduceOp op, Indices kept, AffineExpr position);

/// The value of `expr` with each dimension at `point`.
int64_t evaluateAt(AffineExpr expr, ArrayRef<int64_t> point);

} // namespace rx
