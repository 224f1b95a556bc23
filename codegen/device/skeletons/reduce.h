// Reductions along rows. A kernel sweeps its row once per dependent reduction, and keeps what it
// needs again in registers. Matrix-vector products, norms, softmax and packing all run here.
#pragma once

#include "scalar.h"

namespace rx {

/// One thread's share of one row. `Config` gives `Index`, `kRows`, `kColumns`, `kWidth`, `kKeep`,
/// and the block's shape: `kRowLanes` rows of `kColumnLanes` threads, where neighbouring threads
/// take neighbouring rows if `kAcrossRows`.
template <class Config>
class Row {
  using Index = typename Config::Index;
  static constexpr int kLanes = Config::kColumnLanes, kThreads = kLanes * Config::kRowLanes;
  /// From one thread of a row to the next.
  static constexpr int kStride = Config::kAcrossRows ? Config::kRowLanes : 1;
  static constexpr Index kVectors = Config::kColumns / Config::kWidth;
  static constexpr Index kWholeSlots = kVectors / kLanes;

public:
  /// A value from each of this thread's visits in a sweep.
  template <class T>
  using Kept = Vec<T, Config::kKeep != 0 ? ceilDiv<Index>(kVectors, kLanes) : 1>;

  RX_DEVICE Row() {
    int thread = int(arch::thread());
    lane = thread / kStride % kLanes;
    Index wanted = Index(arch::block()) * Config::kRowLanes +
                   (Config::kAcrossRows ? thread % kStride : thread / kLanes);
    exists = Config::kRows % Config::kRowLanes == 0 || wanted < Config::kRows;
    index = exists ? wanted : 0;
  }

  /// Calls `body(vector, slot)` for this thread's vectors; `slot` indexes a `Kept`.
  template <class Body>
  RX_DEVICE void sweep(Body body) const {
    if (!exists)
      return;
    constexpr int kUnroll = Config::kKeep != 0 ? greater<Index>(kWholeSlots, 1)
                                               : greater(16 / Config::kWidth, 4);
#pragma unroll kUnroll
    for (Index slot = 0; slot < kWholeSlots; ++slot)
      body(slot * kLanes + lane, slot);
    if (lane < kVectors % kLanes)
      body(kWholeSlots * kLanes + lane, kWholeSlots);
  }

  /// Combines the partial results of the row's threads. Each of them gets the same answer.
  template <class T, class Combine>
  RX_DEVICE T total(const Vec<T, Config::kWidth> &partial, Combine combine) const {
    T value = partial[0];
    RX_EACH(Config::kWidth - 1) value = combine(value, partial[e + 1]);
    value = combineLanes<kStride, lesser(kStride * kLanes, arch::kWaveSize)>(value, combine);

    constexpr int kWaveStride = greater(kStride, arch::kWaveSize);
    constexpr int kWaves = kStride * kLanes / kWaveStride;
    if constexpr (kWaves > 1) {
      T *shared = reinterpret_cast<T *>(lds<kThreads * sizeof(U64)>());
      int thread = int(arch::thread()), first = thread - lane * kStride;
      storeOne(shared + thread, value);
      arch::barrier();
      value = loadOne(shared + first);
      RX_EACH(kWaves - 1) value = combine(value, loadOne(shared + first + (e + 1) * kWaveStride));
      arch::barrier();
    }
    return value;
  }

  /// Whether this thread stores the row's own results.
  RX_DEVICE bool leads() const { return exists && lane == 0; }

  Index index;

private:
  int lane;
  bool exists;
};

} // namespace rx
