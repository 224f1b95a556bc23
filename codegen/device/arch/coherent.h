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
RX_DEVICE U64 fetchIncrement(U64 *address) { return atomicAdd(address, U64(1)); }

#else

RX_DEVICE U64 loadCoherent(const U64 *address) {
#ifdef RX_EMULATOR
  emulator::access(address, sizeof(U64), /*isWrite=*/false);
#endif
  return __scoped_atomic_load_n(address, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
RX_DEVICE void storeCoherent(U64 *address, U64 value) {
#ifdef RX_EMULATOR
  emulator::access(address, sizeof(U64), /*isWrite=*/true);
  ++emulator::currentBlock->launch.events;
#endif
  __scoped_atomic_store_n(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
RX_DEVICE U64 fetchIncrement(U64 *address) {
#ifdef RX_EMULATOR
  emulator::access(address, sizeof(U64), /*isWrite=*/true);
#endif
  return __scoped_atomic_fetch_add(address, U64(1), __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

#endif

} // namespace rx::arch
