#pragma once

#include "rx/Analysis/IndexSimplifier.h"

namespace rx {

/// A read of one of a kernel's inputs.
struct Access {
  BlockArgument buffer;
  /// Row-major, in elements.
  AffineExpr offset;
};

/// What computing `value[indices]` inside a kernel reads, short of what its skeleton supplies.
/// An index that is data counts as 0.
SmallVector<Access> collectAccesses(Value value, const Indices &indices,
                                    IndexSimplifier &simplifier);

/// Maps a point of a kernel's domain to the element of `storedIn(result)` that it computes.
AffineMap placeOfStored(OpResult result);

/// Whether the kernel's skeleton computes `op`, rather than an expression.
bool isAnchor(Operation *op);

/// If the `width` values of `lane` make `offset` run over one aligned vector, where that starts.
AffineExpr firstOfVector(AffineExpr offset, AffineExpr lane, int64_t width,
                         IndexSimplifier &simplifier);

/// `guard` simplified, and free of `lane` where a condition holds for all `width` lanes or none.
Indices guardOfVector(ArrayRef<AffineExpr> guard, AffineExpr lane, int64_t width,
                      IndexSimplifier &simplifier);

} // namespace rx
