// Sorts, and the searches in sorted rows with which each result of a merge or a scatter finds its
// own sources. No store's address depends on data.
#pragma once

#include "scalar.h"

namespace rx {

// Unsigned numbers that ascend as their arguments do, with NaN last.
template <class Key, class F>
RX_DEVICE Key floatSortKey(F x) {
  constexpr Key kSign = Key(1) << (8 * sizeof(Key) - 1);
  Key bits = bitCast<Key>(x);
  return x != x ? ~Key(0) : x < 0 ? ~bits : bits | kSign;
}
RX_DEVICE U32 sortKey(float x) { return floatSortKey<U32>(x); }
RX_DEVICE U64 sortKey(double x) { return floatSortKey<U64>(x); }
RX_DEVICE U64 sortKey(I64 x) { return U64(x) ^ U64(1) << 63; }
template <class T>
RX_DEVICE U32 sortKey(T x) {
  return U32(I32(asSigned(x))) ^ U32(1) << 31;
}

/// The first index from `low` up to `high` at which `holds` fails, given that it never holds again.
template <class Index, class Holds>
RX_DEVICE Index partitionPoint(Index low, Index high, Holds holds) {
  while (low < high) {
    Index middle = low + (high - low) / 2;
    if (holds(middle))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/// A bitonic network in LDS, for `kBlockRows` rows that are padded to `kSpan`, a power of two.
/// Positions break ties. `keyOf(row, position)` reads, and `write(row, rank, position)` stores.
template <class Config, class KeyOf, class Write>
RX_DEVICE void sortRows(KeyOf keyOf, Write write) {
  using Index = typename Config::Index;
  using Key = decltype(keyOf(0, 0));
  constexpr int kSpan = Config::kSpan, kCount = kSpan * Config::kBlockRows;
  static_assert(kCount * (sizeof(Key) + sizeof(int)) <= Config::kLdsBytes);
  Key *keys = reinterpret_cast<Key *>(lds<Config::kLdsBytes>());
  int *positions = reinterpret_cast<int *>(keys + kCount), thread = int(arch::thread());
  Index firstRow = Index(arch::block()) * Config::kBlockRows;

  for (int i = thread; i < kCount; i += Config::kThreads) {
    Index row = firstRow + i / kSpan;
    bool exists = row < Config::kRows && i % kSpan < Config::kLength;
    storeOne(keys + i, exists ? keyOf(row, i % kSpan) : ~Key(0));
    storeOne(positions + i, i % kSpan);
  }
  arch::barrier();
#pragma unroll 1
  for (int run = 1; run < kSpan; run *= 2)
#pragma unroll 1
    for (int gap = run; gap > 0; gap /= 2) {
      for (int pair = thread; pair < kCount / 2; pair += Config::kThreads) {
        // Two runs first meet as mirror images, so that every run ascends.
        int a = 2 * pair - (pair & (gap - 1)), b = a ^ (gap == run ? 2 * run - 1 : gap);
        Key keyA = loadOne(keys + a), keyB = loadOne(keys + b);
        int positionA = loadOne(positions + a), positionB = loadOne(positions + b);
        if (keyB < keyA || (keyB == keyA && positionB < positionA)) {
          storeOne(keys + a, keyB);
          storeOne(keys + b, keyA);
          storeOne(positions + a, positionB);
          storeOne(positions + b, positionA);
        }
      }
      arch::barrier();
    }
  for (int i = thread; i < Config::kBlockRows * Config::kKept; i += Config::kThreads)
    if (int row = i / Config::kKept, rank = i % Config::kKept; firstRow + row < Config::kRows)
      write(firstRow + row, rank, loadOne(positions + row * kSpan + rank));
}

/// Likewise for rows whose halves are sorted. A thread finds one position.
template <class Config, class KeyOf, class Write>
RX_DEVICE void mergeHalves(KeyOf keyOf, Write write) {
  using Index = typename Config::Index;
  constexpr Index kHalf = Config::kLength / 2;
  I64 item = I64(arch::block()) * Config::kThreads + arch::thread();
  if (item >= I64(Config::kRows) * Config::kKept)
    return;
  Index row = Index(item / Config::kKept), rank = Index(item % Config::kKept);
  // How many of the earlier ranks come from each half.
  Index left = partitionPoint(greater<Index>(rank - kHalf, 0), lesser(rank, kHalf),
                              [&](Index taken) RX_LAMBDA {
                                return keyOf(row, taken) <= keyOf(row, kHalf + rank - 1 - taken);
                              });
  Index right = rank - left;
  bool isLeft = right == kHalf || (left < kHalf && keyOf(row, left) <= keyOf(row, kHalf + right));
  write(row, rank, isLeft ? left : kHalf + right);
}

/// `value` after those of `Count` updates whose key is `index`. Keys ascend.
template <I64 Count, class Index, class T, class KeyOf, class UpdateOf, class Combine>
RX_DEVICE T combineUpdates(T value, I64 index, KeyOf keyOf, UpdateOf updateOf, Combine combine) {
  Index update =
      partitionPoint<Index>(0, Count, [&](Index at) RX_LAMBDA { return keyOf(at) < index; });
  for (; update < Count && keyOf(update) == index; ++update)
    value = combine(value, updateOf(update));
  return value;
}

/// Likewise where the last of them wins.
template <I64 Count, class Index, class T, class KeyOf, class UpdateOf>
RX_DEVICE T lastUpdate(T value, I64 index, KeyOf keyOf, UpdateOf updateOf) {
  Index end =
      partitionPoint<Index>(0, Count, [&](Index at) RX_LAMBDA { return keyOf(at) <= index; });
  return end > 0 && keyOf(end - 1) == index ? updateOf(end - 1) : value;
}

} // namespace rx
