// With `--cache-in-place`, an output that is an input with more rows shares that input's memory.
#pragma once

#include "TrueSizes.h"

namespace rx::import {

/// The names that nodes of `graph` read, if they make one of its outputs and may append.
llvm::StringSet<> findCacheNames(const onnx::GraphProto &graph);

/// Whether `x` is one of the inputs that `sizes.cacheNames` names.
bool isCache(const TrueSizes &sizes, Value x);

/// `tail` after `head` as an `rx.append`. Null unless `head` is a cache, and only sizes range that
/// may.
Value appendInPlace(SizedBuilder &n, Value head, Value tail, int64_t axis);

/// Pairs the ports of `main`, which is complete, and names the dimensions that grow.
void declareCaches(func::FuncOp main);

} // namespace rx::import
