// A map in tiles, for sliding windows and transposes. A block copies the box that its tile reads
// to LDS, in the order of memory, so that each element is loaded and guarded once.
#pragma once

#include "scalar.h"

namespace rx {

/// Stores what `read(vector)` gives for the `kBox` elements, in vectors of `kBoxWidth`. If
/// `kBoxRun` is not 0, a gap of `kBoxGap` follows each run of that many, to suit the banks.
template <class Config, class T, class Read>
RX_DEVICE const T *stageBox(Read read) {
  constexpr int kWidth = Config::kBoxWidth, kVectors = Config::kBox / kWidth;
  constexpr int kRun = Config::kBoxRun, kSlots = ceilDiv(kVectors, Config::kThreads);
  T *box = reinterpret_cast<T *>(lds<Config::kLdsBytes>());
  int thread = int(arch::thread());

  Vec<Vec<T, kWidth>, kSlots> values;
  RX_EACH(kSlots) values[e] = read(lesser(thread + e * Config::kThreads, kVectors - 1));
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    U32 first = (thread + slot * Config::kThreads) * kWidth;
    if (slot + 1 == kSlots && first >= Config::kBox)
      break;
    if constexpr (kRun > 0)
      first += first / kRun * Config::kBoxGap;
    if constexpr (Config::kBoxGap % kWidth == 0)
      store(box + first, values[slot]);
    else
      RX_EACH(kWidth) storeOne(box + first + e, values[slot][e]);
  }
  arch::barrier();
  return box;
}

/// Calls `body(strip)` for each of the tile's `kStrips`.
template <class Config, class Body>
RX_DEVICE void forEachStrip(Body body) {
  constexpr int kUnroll = Config::kUnroll;
#pragma unroll kUnroll
  for (int step = 0; step < ceilDiv<int>(Config::kStrips, Config::kThreads); ++step)
    if (int strip = step * Config::kThreads + int(arch::thread()); strip < Config::kStrips)
      body(strip);
}

} // namespace rx
