#pragma once

#include "rx/Analysis/IndexSimplifier.h"

namespace rx {

/// Whether `op` is a view that keeps every element, in order.
bool isReshape(Operation *op);

/// If `view` reads every source element exactly once, as reshapes, transposes and flips do, the
/// map from a source element to its place in the result.
std::optional<AffineMap> invertRelayout(ViewOp view);

/// Likewise if its guard hides some elements, as Trilu's does.
std::optional<AffineMap> invertMaskedRelayout(ViewOp view);

/// Likewise for a view that only reorders axes, and adds some of size 1. A place outside the source
/// maps to one outside the result.
std::optional<AffineMap> invertAxisByAxis(ViewOp view);

/// Likewise for a view that leaves some elements out and reads the others once. Those left out map
/// to places outside the result.
std::optional<AffineMap> invertCrop(ViewOp view);

/// Where the guard of `view` holds, if that is a box of its source.
std::optional<SmallVector<Interval>> boxOfGuard(ViewOp view);

/// The indices in `op`'s source of the element at `position` among those that result `kept`
/// combines.
Indices reducedElement(ReduceOp op, Indices kept, AffineExpr position);

/// The value of `expr` with each dimension at `point`.
int64_t evaluateAt(AffineExpr expr, ArrayRef<int64_t> point);

} // namespace rx
