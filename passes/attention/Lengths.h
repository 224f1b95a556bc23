// Masks that depend on a size which is known only at run time.
#pragma once

#include "Pattern.h"

namespace rx::attention {

/// An integer as an index, plus multiples of scalars that are known at run time.
struct IntegerSum {
  AffineExpr index;
  SmallVector<std::pair<Value, int64_t>, 2> scalars;
};

/// The scalar `count`, if `condition` is `key < count`.
Value keyCountIn(const Pattern &pattern, const Read &condition);

/// `reach`, if `condition` is `key <= row + reach` and that is made of sizes, which cannot wrap.
std::optional<IntegerSum> reachIn(const Pattern &pattern, const Read &condition);

/// `sum`, whose index is constant, as a scalar.
Value buildScalar(TensorBuilder &builder, const IntegerSum &sum);

/// `read` without a mask that hides only the keys from `count` on.
Read withoutKeyMask(TensorBuilder &builder, const Pattern &pattern, const Read &read, Value count);

/// Whether `read` is of a cache to which one row was just appended, as the last of `count` keys.
bool endsWithNewRow(const Pattern &pattern, const Read &read, Value count);
/// Such a `read`, of the cache as it was before.
Read withoutNewRow(TensorBuilder &builder, const Pattern &pattern, const Read &read);
/// Such a `read` at that row, as [batch, 1, `columns`].
Value buildNewRow(TensorBuilder &builder, const Pattern &pattern, const Read &read,
                  ArrayRef<int64_t> columns);

} // namespace rx::attention
