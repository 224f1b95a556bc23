// Elementwise work and views: each thread computes a few short vectors.
#pragma once

#include "scalar.h"

namespace rx {

/// Calls `body(i)` for each vector `i`. `Config` gives `Index`, `kCount` elements, `kWidth`,
/// `kUnroll` and `kThreads`. Neighbouring blocks take the same part of each of `kLaps`, so that an
/// input which every lap reads comes from memory once.
template <class Config, class Body>
RX_DEVICE void map(Body body) {
  using Index = typename Config::Index;
  constexpr Index kVectors = Config::kCount / Config::kWidth;
  constexpr Index kPerBlock = Config::kThreads * Config::kUnroll;
  constexpr U32 kLaps = Config::kLaps, kPerLap = ceilDiv(kVectors, kPerBlock) / kLaps;
  Index start = Index(arch::block() % kLaps * kPerLap + arch::block() / kLaps) * kPerBlock;
  Index first = start + Index(arch::thread());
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
