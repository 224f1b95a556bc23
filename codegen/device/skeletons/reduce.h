// Reductions along rows. A kernel sweeps its row once per dependent reduction, and keeps what it
// needs again in registers. Matrix-vector products, norms, softmax and packing all run here.
#pragma once

#include "skeletons/wide_product.h"

namespace rx {

/// A value for each of a thread's `Slots`. The first `Parked` are in LDS, `Stride` apart.
template <class T, int Slots, int Parked = 0, int Stride = 0>
struct Kept {
  RX_DEVICE T operator[](int slot) const {
    if constexpr (Parked > 0)
      if (slot < Parked)
        return loadOne(parked + slot * Stride);
    return held[slot];
  }
  RX_DEVICE void put(int slot, const T &value) {
    held[slot] = value;
    if constexpr (Parked > 0)
      if (slot < Parked)
        storeOne(parked + slot * Stride, value);
  }

  T *parked;
  Vec<T, Slots> held;
};

/// One thread's share of one row. `Config` gives `Index`, `kColumns`, `kWidth`, `kKeep`,
/// and the block's shape: `kRowLanes` rows of `kColumnLanes` threads, where neighbouring threads
/// take neighbouring rows if `kAcrossRows`. `Blocks` such blocks share the row, and each
/// thread has `ParkedBytes` of LDS for it.
template <class Config, int Blocks = 1, int ParkedBytes = 0>
class Row {
  using Index = typename Config::Index;
  static constexpr int kLanes = Config::kColumnLanes, kThreads = kLanes * Config::kRowLanes;
  static constexpr Index kVectors = Config::kColumns / Config::kWidth;
  static constexpr Index kSpan = kLanes * Blocks, kWholeSlots = kVectors / kSpan;

  RX_DEVICE static constexpr int slots() {
    return Config::kKeep != 0 ? ceilDiv(kVectors, kSpan) : 1;
  }

public:
  /// From one thread of a row to the next.
  static constexpr int kStride = Config::kAcrossRows ? Config::kRowLanes : 1;
  /// From a row's first thread in one wave to its first in the next, and how many waves it has.
  static constexpr int kWaveStride = greater(kStride, arch::kWaveSize);
  static constexpr int kWaves = ceilDiv(kStride * kLanes, kWaveStride);

  /// Room for a value from each of this thread's visits in a sweep.
  template <class T>
  RX_DEVICE static auto kept() {
    return Kept<T, slots()>{};
  }
  /// Likewise, with the first of them in LDS. All such share it, so a slot of one must be done with
  /// before that of the next is put.
  template <class T>
  RX_DEVICE static auto parked() {
    T *first = reinterpret_cast<T *>(scratch() + kThreads * sizeof(U64));
    return Kept<T, slots(), ParkedBytes / sizeof(T), kThreads>{first + arch::thread()};
  }

  /// Which of the block's `kRowLanes` rows this thread works on.
  RX_DEVICE static int slotInBlock() {
    return int(Config::kAcrossRows ? arch::thread() % kStride : arch::thread() / kLanes);
  }

  /// A row that does not exist sweeps nothing, but its threads still take part in `total`.
  RX_DEVICE Row(Index index, bool exists, int member = 0)
      : index(exists ? index : 0), member(member),
        lane(member * kLanes + int(arch::thread() / kStride % kLanes)), exists(exists) {}

  /// This thread's row, among `rows` that the grid divides.
  RX_DEVICE static Row ofGrid(Index rows) {
    Index index = Index(arch::block()) * Config::kRowLanes + slotInBlock();
    return {index, rows % Config::kRowLanes == 0 || index < rows};
  }

  /// Calls `body(vector, slot)` for this thread's vectors; `slot` indexes what is `kept`.
  /// A long row is swept `Backward` every other time, to meet what is still in the cache.
  template <bool Backward, class Body>
  RX_DEVICE void sweep(Body body) const {
    if (!exists)
      return;
    // A team keeps nothing only if it is short of registers.
    constexpr int kStreamed = Blocks > 1 ? 4 : greater(16 / Config::kWidth, 4);
    constexpr int kUnroll = Config::kKeep != 0 ? greater<Index>(kWholeSlots, 1) : kStreamed;
    int first = lane;
#ifdef __CUDACC_RTC__
    // Knowing its range, NVRTC turns the sums below into ORs, and gives each a whole address.
    if constexpr (Config::kKeep != 0 && kWholeSlots > 4)
      asm volatile("" : "+r"(first));
#endif
#pragma unroll kUnroll
    for (Index step = 0; step < kWholeSlots; ++step) {
      Index slot = Backward ? kWholeSlots - 1 - step : step;
      body(slot * kSpan + first, slot);
    }
    if (first < kVectors % kSpan)
      body(kWholeSlots * kSpan + first, kWholeSlots);
  }

  /// Combines the partial results of the row's threads. Each of them gets the same answer.
  template <class T, class Combine>
  RX_DEVICE T total(const Vec<T, Config::kWidth> &partial, Combine combine) const {
    T value = partial[0];
    RX_EACH(Config::kWidth - 1) value = combine(value, partial[e + 1]);
    value = combineLanes<kStride, lesser(kStride * kLanes, arch::kWaveSize)>(value, combine);

    if constexpr (kWaves > 1) {
      T *shared = reinterpret_cast<T *>(scratch());
      int thread = int(arch::thread()), first = thread - lane % kLanes * kStride;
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
  /// Which of the row's blocks this is, and which of its threads.
  int member, lane;
  bool exists;

protected:
  RX_DEVICE static U8 *scratch() { return lds<kThreads * (sizeof(U64) + ParkedBytes)>(); }
};

} // namespace rx
