#pragma once

#include "rx/IR/Append.h"
#include "rx/IR/Builder.h"

namespace rx {

/// A box in the buffer of `home`, a concatenation.
struct Slot {
  Value home;
  Shape origin;

  /// The box, of `shape`, read from `buffer`.
  Value read(TensorBuilder &builder, Value buffer, ArrayRef<int64_t> shape) const;
  /// What a kernel yields to store `value` in the box.
  Value write(TensorBuilder &builder, Value value) const;
};

/// The concatenations that are never computed, because their sources are stored side by side, and
/// those sources.
using Slots = DenseMap<Value, Slot>;

/// Whether `value` is a concatenation that is in memory once its sources are.
inline bool isConcatenatedInPlace(const Slots &slots, Value value) {
  return (value.getDefiningOp<ConcatOp>() && slots.contains(value)) ||
         value.getDefiningOp<AppendOp>();
}

/// Chooses slots. A source that must also be elsewhere is replaced by a copy. `isComputedOnce`
/// tells which values would be stored anyway.
Slots chooseSlots(func::FuncOp function, function_ref<bool(Value)> isComputedOnce);

} // namespace rx
