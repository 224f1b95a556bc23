#pragma once

#include "rx/IR/Ops.h"

#define GET_OP_CLASSES
#include "rx/IR/Attention.h.inc"

namespace rx {

/// The keys `query + lower <= key <= query + upper`.
struct Band {
  int64_t lower, upper;

  /// How many pairs of a query and a key it holds.
  int64_t countPairs(int64_t queries, int64_t keys) const;
};

} // namespace rx
