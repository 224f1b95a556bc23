// Elementwise work and views: each thread computes a few short vectors.
#pragma once

#include "scalar.h"

namespace rx {

/// Calls `body(i)` for each vector `i`. `Config` gives `Index`, `kCount` elements, `kWidth`,
/// `kUnroll` and `kThreads`.
template <class Config, class Body>
RX_DEVICE void map(Body body) {
  using Index = typename Config::Index;
  constexpr Index kVectors = Config::kCount / Config::kWidth;
  constexpr Index kPerBlock = Config::kThreads * Config::kUnroll;
  Index start = Index(arch::block()) * kPerBlock, first = start + Index(arch::thread());
  // Whole blocks test nothing, so that all their loads are in flight together.
  if (kVectors % kPerBlock == 0 || (Config::kUnroll > 1 && start + kPerBlock <= kVectors)) {
    RX_EACH(Config::kUnroll) body(first + e * Config::kThreads);
    return;
  }
#pragma unroll 1
  for (Index i = first; i < lesser(kVectors, start + kPerBlock); i += Config::kThreads)
    body(i);
}

} // namespace rx
