// clang's AMDGPU builtins, but for the matrix instructions.
#pragma once

#include "emulator/lanes.h"

namespace rx::emulator {

/// DPP with all rows and banks enabled: a permutation of fours, a rotation, a mirror or an XOR.
template <unsigned Control>
unsigned moveInRow(unsigned value) {
  constexpr unsigned kKind = Control & ~15U, kAmount = Control % 16;
  static_assert(Control < 0x100 || kKind == 0x120 || Control == 0x141 || kKind == 0x160);
  unsigned lane = currentBlock->thread;
  if (Control < 0x100)
    return shuffle(value, (lane & ~3U) | (Control >> 2 * (lane % 4) & 3));
  if (kKind == 0x120)
    return shuffle(value, (lane & ~15U) | (lane - kAmount) % 16);
  return shuffle(value, lane ^ (Control == 0x141 ? 7 : kAmount));
}

/// Within 32 lanes, by the pattern's masks for AND, OR and XOR.
inline unsigned swizzle(unsigned value, unsigned pattern) {
  unsigned lane = currentBlock->thread;
  return shuffle(value, (lane & ~31U) | (((lane & pattern) | pattern >> 5) ^ pattern >> 10) % 32);
}

/// From the other row of 16, where `selectors` has four bits for each lane.
inline unsigned crossRows(unsigned value, uint64_t selectors) {
  unsigned lane = currentBlock->thread;
  return shuffle(value, (~lane & 16) | (selectors >> 4 * (lane % 16) & 15));
}

/// A descriptor of raw bytes.
struct Buffer {
  const char *base;
  unsigned bytes;
  int flags;
};

} // namespace rx::emulator

#define __builtin_amdgcn_make_buffer_rsrc(base, stride, bytes, flags)                              \
  rx::emulator::Buffer { static_cast<const char *>(base), bytes, flags }
// `loadOne` is declared later, and announces the access. Every lane makes one, so that the counters
// can tell which go together.
#define RX_LOAD_FROM_BUFFER(Type, buffer, offset, shift)                                           \
  [](rx::emulator::Buffer from, unsigned first, unsigned added) {                                  \
    bool isInside = first + sizeof(Type) <= from.bytes;                                            \
    Type loaded =                                                                                  \
        rx::loadOne(reinterpret_cast<const Type *>(from.base + (isInside ? first + added : 0)));   \
    return isInside ? loaded : Type{};                                                             \
  }(buffer, offset, shift)
#define __builtin_amdgcn_raw_buffer_load_b32(buffer, offset, shift, policy)                        \
  RX_LOAD_FROM_BUFFER(rx::U32, buffer, offset, shift)
#define __builtin_amdgcn_raw_buffer_load_b128(buffer, offset, shift, policy)                       \
  RX_LOAD_FROM_BUFFER(rx::Chunk, buffer, offset, shift)

#define __builtin_amdgcn_workitem_id_x() rx::emulator::currentBlock->thread
#define __builtin_amdgcn_workgroup_id_x() unsigned(rx::emulator::currentBlock->index)
#define __builtin_amdgcn_s_barrier() rx::emulator::barrier()
#define __builtin_amdgcn_ds_bpermute(address, value) rx::emulator::shuffle(value, (address) / 4)
#define __builtin_amdgcn_update_dpp(old, value, control, rows, banks, zeros)                       \
  rx::emulator::moveInRow<control>(value)
#define __builtin_amdgcn_ds_swizzle(value, pattern) rx::emulator::swizzle(value, pattern)
#define __builtin_amdgcn_permlanex16(old, value, low, high, inactive, zeros)                       \
  rx::emulator::crossRows(value, uint64_t(high) << 32 | (low))
#define __builtin_amdgcn_ballot_w32(vote) rx::emulator::ballot(vote)
#define __builtin_amdgcn_ballot_w64(vote) rx::emulator::ballot(vote)
#define __builtin_amdgcn_exp2f(x) rx::emulator::exp2(x)
#define __builtin_amdgcn_logf(x) rx::emulator::log2(x)
#define __builtin_amdgcn_rcpf(x) rx::emulator::rcp(x)

// Fibers run one at a time, so ordering and scheduling hints have nothing to do.
#define __builtin_amdgcn_fence(...) void()
#define __builtin_amdgcn_sched_barrier(mask) void()
#define __builtin_amdgcn_sched_group_barrier(mask, size, group) static_cast<void>(mask)
#define __builtin_amdgcn_s_setprio(priority) void()
