#pragma once

#include "rx/IR/Ops.h"

#define GET_OP_CLASSES
#include "rx/IR/Append.h.inc"

namespace rx {

/// On the argument and the result of an `rx.append`: its axis, and the index of the other of the
/// two. In memory that axis keeps the extent that it has in the IR.
inline constexpr StringLiteral kCacheAttr = "rx.cache";
/// On the module: the names of the dimensions that grow with a cache. No launch depends on them.
inline constexpr StringLiteral kGrowingAttr = "rx.growing";

/// The `kRangedShapeAttr` among a port's `attributes`, as the port lies in memory. `extents` are
/// those of its type.
ExtentsAttr shapeInMemory(DictionaryAttr attributes, ArrayRef<int64_t> extents);

/// Whether `dimension` is among the `kGrowingAttr` of the module around `op`.
bool isGrowing(Operation *op, StringRef dimension);

} // namespace rx
