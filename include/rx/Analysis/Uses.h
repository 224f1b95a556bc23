#pragma once

#include "rx/IR/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace rx {

inline Value beneathViews(Value value) {
  while (auto view = value.getDefiningOp<ViewOp>())
    value = view.getSource();
  return value;
}

/// Whether all of the elementwise work on `value` soon ends in reductions.
inline bool isOnlyReduced(Value value, bool throughViews = false) {
  constexpr size_t kMaxUsers = 256;
  SetVector<Operation *> users(llvm::from_range, value.getUsers());
  for (size_t next = 0; next < users.size(); ++next) {
    Operation *user = users[next];
    bool passesOn = isElementwise(user) || (throughViews && isa<ViewOp>(user));
    if (users.size() > kMaxUsers || !(passesOn || isa<ReduceOp>(user)))
      return false;
    if (passesOn)
      users.insert_range(user->getUsers());
  }
  return true;
}

/// Whether the result of a reduction of `count` elements is soon spread back over as many, as in
/// a softmax or a norm.
inline bool isSpreadBack(Value value, int64_t count, int depth = 8) {
  return depth > 0 && llvm::any_of(value.getUsers(), [&](Operation *user) {
           if (!isa<ViewOp>(user) && !isElementwise(user))
             return false;
           Value next = user->getResult(0);
           return countOf(next) == countOf(value)
                      ? isSpreadBack(next, count, depth - 1)
                      : countOf(next) == count && llvm::any_of(next.getUsers(), isElementwise);
         });
}

} // namespace rx
