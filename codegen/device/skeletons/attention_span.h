// Which queries and keys of an attention count.
#pragma once

#include "scalar.h"

namespace rx {

/// The sizes that may be known only at run time, as `rx.attention` describes them. A fixed one is a
/// constant, which the compiler folds.
template <class Config>
struct AttentionSpan {
  using Index = typename Config::Index;

  RX_DEVICE AttentionSpan(Index batches, Index queries, I64 keyCount, I64 reach)
      : batches(batches), queries(queries), keys(clamp(keyCount, 0)),
        reach(clamp(reach, -Config::kQueries)) {}

  /// The keys that a row sees. It has none if the last is before the first.
  RX_DEVICE static Index firstKey(Index row) {
    return Config::kLower + Config::kQueries <= 1 ? 0 : greater<Index>(row + Config::kLower, 0);
  }
  RX_DEVICE Index lastKey(Index row) const {
    Index last = keys - 1;
    if constexpr (Config::kUpper < Config::kKeys - 1)
      last = lesser<Index>(row + Config::kUpper, last);
    return Config::kHasReach ? lesser<Index>(row + reach, last) : last;
  }

  Index batches, queries, keys, reach;

private:
  RX_DEVICE static Index clamp(I64 size, I64 least) {
    return Index(lesser<I64>(greater(size, least), Config::kKeys));
  }
};

} // namespace rx
