// Elementwise work and views: each thread computes a few short vectors.
#pragma once

#include "scalar.h"

namespace rx {

/// Calls `body(i)` for each vector `i` of `count` elements. `Config` gives `Index`, `kWidth`,
/// `kUnroll`, `kThreads` and `kCount`, the most that `count` can be. Neighbouring blocks take the
/// same part of each of `kLaps`, so that an input which every lap reads comes from memory once.
template <class Config, class Body>
RX_DEVICE void map(Body body, typename Config::Index count) {
  using Index = typename Config::Index;
  const Index vectors = Index(asUnsigned(count) / Config::kWidth);
  constexpr Index kPerBlock = Config::kThreads * Config::kUnroll;
  constexpr U32 kLaps = Config::kLaps,
                kPerLap = ceilDiv(Config::kCount / Config::kWidth, kPerBlock) / kLaps;
  Index start = Index(arch::block() % kLaps * kPerLap + arch::block() / kLaps) * kPerBlock;
  Index first = start + Index(arch::thread());
  // Whole blocks test nothing, so that all their loads are in flight together.
  if (vectors % kPerBlock == 0 || (Config::kUnroll > 1 && start + kPerBlock <= vectors)) {
    RX_EACH(Config::kUnroll) body(first + e * Config::kThreads);
    return;
  }
#pragma unroll 1
  for (Index i = first; i < lesser(vectors, start + kPerBlock); i += Config::kThreads)
    body(i);
}

} // namespace rx
