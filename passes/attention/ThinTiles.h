#pragma once

#include "AttentionTiles.h"

namespace rx {

/// A block's share of a thin attention. The names are those of skeletons/thin_attention.h.
struct ThinTiles {
  int64_t threads, rows, lanes, unroll, splits;
  int64_t depthWidth, valueWidth;

  int64_t groups(const AttentionShape &shape) const;
  int64_t ldsBytes(const AttentionShape &shape, const Target &target) const;
  /// How many words of LDS or of the exchange hold what one block or wave has summed.
  int64_t partWords(const AttentionShape &shape) const { return rows * (shape.columns + 2); }
};

/// All tiles that fit, from the one that the cost model expects to be fastest.
std::vector<ThinTiles> listThinTiles(const Target &target, const AttentionShape &shape);

double modelSeconds(const Target &target, const AttentionShape &shape, const ThinTiles &tiles);

} // namespace rx
