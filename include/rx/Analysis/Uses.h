#pragma once

#include "rx/IR/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace rx {

/// Whether all of the elementwise work on `value` soon ends in reductions.
inline bool isOnlyReduced(Value value) {
  constexpr size_t kMaxUsers = 256;
  SetVector<Operation *> users(llvm::from_range, value.getUsers());
  for (size_t next = 0; next < users.size(); ++next) {
    Operation *user = users[next];
    if (users.size() > kMaxUsers || !(isElementwise(user) || isa<ReduceOp>(user)))
      return false;
    if (isElementwise(user))
      users.insert_range(user->getUsers());
  }
  return true;
}

} // namespace rx
