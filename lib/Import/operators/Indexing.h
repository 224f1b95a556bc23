#pragma once

#include "Operators.h"

namespace rx::import {

struct Size;

/// `result[i] = x[i]`, but with `indices[i]` in place of the index along `axis`.
Value pickAlong(Node &n, Value x, int64_t axis, Value indices);

/// `indices` as i64. One that is negative, or not below `extent`, fails the run.
Value checkedIndices(Node &n, Value indices, int64_t extent);
/// The same, where each must be from 0 to `most + offset`.
Value checkedUpTo(Node &n, Value indices, const Size &most, int64_t offset = 0);

/// The matrix `rows`, with row `indices[i]` replaced by row `i` of `updates`, or combined with it
/// if the node has a `reduction`.
Value scatterRows(Node &n, Value rows, Value indices, Value updates);

/// `cache` with `update` written along `axis`, from `starts[b]` on in each batch `b`. Only the
/// first `counts[b]` of it are written, if there are `counts`. What falls outside the cache is
/// dropped.
Value overwrite(Node &n, Value cache, Value update, int64_t axis, Value starts, Value counts = {});

} // namespace rx::import
