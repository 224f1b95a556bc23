// Accesses to global memory that all blocks of a GPU see, whichever L1 or L2 serves them. Each is
// atomic, and orders no other access.
#pragma once

#include "base.h"

namespace rx::arch {

#ifdef __CUDACC_RTC__

RX_DEVICE U64 loadCoherent(const U64 *address) {
  U64 value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address));
  return value;
}
RX_DEVICE void storeCoherent(U64 *address, U64 value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(value));
}
RX_DEVICE void storeCoherent(U32 *address, U32 value) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(address), "r"(value));
}
/// `N` aligned words, of which each is read atomically.
template <int N>
RX_DEVICE Vec<U32, N> loadCoherentWords(const U32 *address) {
  Vec<U32, N> words;
  if constexpr (N == 4)
    asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address));
  else if constexpr (N == 2)
    words = bitCast<Vec<U32, 2>>(loadCoherent(reinterpret_cast<const U64 *>(address)));
  else
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(words[0]) : "l"(address));
  return words;
}
RX_DEVICE U64 fetchAdd(U64 *address, U64 step) { return atomicAdd(address, step); }

#else

template <class T>
RX_DEVICE T loadCoherent(const T *address) {
#ifdef RX_EMULATOR
  emulator::access(address, sizeof(T), /*isWrite=*/false);
#endif
  return __scoped_atomic_load_n(address, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
template <int N>
RX_DEVICE Vec<U32, N> loadCoherentWords(const U32 *address) {
  if constexpr (N == 1) {
    return {{loadCoherent(address)}};
  } else {
    Vec<U64, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N / 2; ++i)
      pairs[i] = loadCoherent(reinterpret_cast<const U64 *>(address) + i);
    return bitCast<Vec<U32, N>>(pairs);
  }
}
template <class T>
RX_DEVICE void storeCoherent(T *address, T value) {
#ifdef RX_EMULATOR
  emulator::access(address, sizeof(T), /*isWrite=*/true);
  ++emulator::currentBlock->launch.events;
#endif
  __scoped_atomic_store_n(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
RX_DEVICE U64 fetchAdd(U64 *address, U64 step) {
#ifdef RX_EMULATOR
  emulator::access(address, sizeof(U64), /*isWrite=*/true);
#endif
  return __scoped_atomic_fetch_add(address, step, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

#endif

} // namespace rx::arch
