#pragma once

#include "rx/IR/Ops.h"

#include "llvm/ADT/EquivalenceClasses.h"

#define GET_OP_CLASSES
#include "rx/IR/Overlay.h.inc"

namespace rx {

/// See `rx.overlay`.
inline constexpr StringLiteral kPartAttr = "rx.part";

/// The view that places a part in `result` of a kernel. Null if all of `result` is stored.
ViewOp partOf(OpResult result);

/// The value inside a kernel of which every element goes to `result`.
Value storedIn(OpResult result);

/// Which values of a fused function are the same piece of memory.
class Aliases {
public:
  explicit Aliases(func::FuncOp function);

  /// The same for all values that share with `buffer`.
  Value ownerOf(Value buffer) { return classes.getOrInsertLeaderValue(buffer); }

private:
  llvm::EquivalenceClasses<Value> classes;
};

} // namespace rx
