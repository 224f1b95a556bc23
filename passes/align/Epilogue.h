#pragma once

#include "rx/IR/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace rx {

/// A contract and the elementwise ops and views that lead from it to one value.
struct Epilogue {
  ContractOp contract;
  /// The contract too.
  SetVector<Operation *> ops;

  /// Empty unless exactly one contract as large as `value` is within reach.
  static std::optional<Epilogue> leadingTo(Value value);

  /// Whether nothing but `user` needs any of its values.
  bool servesOnly(Operation *user) const;
};

/// The last result axis that is longer than 1; -1 for a scalar.
int64_t innermostLabelOf(ContractOp contract);

/// The results along the axes of the operand that lacks the innermost one.
int64_t rowsOf(ContractOp contract);

} // namespace rx
