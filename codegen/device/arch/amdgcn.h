// What all AMD targets share.
#pragma once

#include "base.h"

namespace rx::arch {

/// On CDNA and in RDNA's work-group mode, four SIMDs share a block's waves.
constexpr int wavesPerSimd(int threads, int blocks, int waveSize) {
  return (threads / waveSize * blocks + 3) / 4;
}

constexpr bool kHasScalarUnit = true;
constexpr bool kTruncatesSums = false;

RX_DEVICE U32 thread() { return __builtin_amdgcn_workitem_id_x(); }
RX_DEVICE U32 block() { return __builtin_amdgcn_workgroup_id_x(); }

/// The number of this thread's wave, in a scalar register.
template <int WaveSize>
RX_DEVICE U32 scalarWave() {
#ifdef RX_EMULATOR
  return thread() / WaveSize;
#else
  return __builtin_amdgcn_readfirstlane(thread() / WaveSize);
#endif
}

/// Orders LDS accesses only, so that global loads stay in flight across it.
RX_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

/// `value` as lane `from` has it.
RX_DEVICE U32 shuffle(U32 value, U32 from) {
  return __builtin_amdgcn_ds_bpermute(static_cast<int>(from * 4), static_cast<int>(value));
}

/// `value` as the lane has it that a DPP `Control` names, within a row of 16.
template <int Control>
RX_DEVICE U32 moveInRow(U32 value) {
  return __builtin_amdgcn_update_dpp(0U, value, Control, 0xf, 0xf, true);
}

/// Of the waves that can issue, those of the highest priority go first.
template <int Priority>
RX_DEVICE void setPriority() {
  __builtin_amdgcn_s_setprio(Priority);
}

/// Keeps the compiler from moving instructions across this point.
RX_DEVICE void pinSchedule() { __builtin_amdgcn_sched_barrier(0); }

/// Asks for `Moves` pairs of an LDS write and a global load to be spread among `Products` matrix
/// instructions, all since the last `pinSchedule`. The last few stay free to cover the last write.
template <int Moves, int Products>
RX_DEVICE void interleave() {
  constexpr int kMatrix = 0x8, kGlobalLoad = 0x20, kLdsWrite = 0x200;
  constexpr int kBetween = Products / (Moves + 2);
  if constexpr (kBetween > 0) {
#pragma unroll
    for (int i = 0; i < Moves; ++i) {
      __builtin_amdgcn_sched_group_barrier(kLdsWrite, 1, 0);
      __builtin_amdgcn_sched_group_barrier(kGlobalLoad, 1, 0);
      __builtin_amdgcn_sched_group_barrier(kMatrix, kBetween, 0);
    }
  }
}

// Single instructions, good to 1 ulp, that flush denormals.
RX_DEVICE float exp2(float x) { return __builtin_amdgcn_exp2f(x); }
RX_DEVICE float log2(float x) { return __builtin_amdgcn_logf(x); }
RX_DEVICE float rcp(float x) { return __builtin_amdgcn_rcpf(x); }

RX_DEVICE float divide(float a, float b) { return a / b; }

/// NaN if either is.
RX_DEVICE float maximum(float a, float b) { return __builtin_elementwise_maximum(a, b); }
RX_DEVICE float minimum(float a, float b) { return __builtin_elementwise_minimum(a, b); }

/// Hides from the compiler how `value` came about.
template <class T>
RX_DEVICE T opaque(T value) {
#ifndef RX_EMULATOR
  asm("" : "+v"(value));
#endif
  return value;
}

/// A descriptor's last word, which each family defines.
RX_DEVICE int rawBufferFlags();

/// A descriptor of the raw bytes below 2^32 - 2^21.
RX_DEVICE auto describeBuffer(const void *base) {
  return __builtin_amdgcn_make_buffer_rsrc(const_cast<void *>(base), 0, 0xffe00000U,
                                           rawBufferFlags());
}

// Offsets are in bytes. They are opaque, because a constant moved into the instruction could leave
// the register's part negative, and so out of range.

/// 16 bytes, or zeros unless `valid`. The range check gives those, so they need no select.
RX_DEVICE Chunk loadOrZero(const void *base, U32 offset, bool valid) {
  constexpr U32 kOutside = 0xfff00000;
  offset = opaque(valid ? offset : kOutside);
  return bitCast<Chunk>(__builtin_amdgcn_raw_buffer_load_b128(describeBuffer(base), offset, 0, 0));
}

/// The float at `offset + shift`, where all lanes have the same `shift`.
RX_DEVICE float loadShifted(const void *base, U32 offset, U32 shift) {
  return bitCast<float>(
      __builtin_amdgcn_raw_buffer_load_b32(describeBuffer(base), opaque(offset), shift, 0));
}

// Declared for skeletons to name; no AMD schedule copies asynchronously.
template <bool Reused>
RX_DEVICE void copyAsync(Chunk *to, const void *from, bool valid);
RX_DEVICE void commitCopies();
template <int Pending>
RX_DEVICE void awaitCopies();

} // namespace rx::arch
