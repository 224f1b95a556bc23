// What all AMD targets share.
#pragma once

#include "base.h"

namespace rx::arch {

/// On gfx942 and in gfx1100's work-group mode, four SIMDs share a block's waves.
constexpr int wavesPerSimd(int threads, int blocks, int waveSize) {
  return (threads / waveSize * blocks + 3) / 4;
}

RX_DEVICE U32 thread() { return __builtin_amdgcn_workitem_id_x(); }
RX_DEVICE U32 block() { return __builtin_amdgcn_workgroup_id_x(); }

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

/// Keeps the compiler from moving instructions across this point.
RX_DEVICE void pinSchedule() { __builtin_amdgcn_sched_barrier(0); }

// Single instructions, good to 1 ulp, that flush denormals.
RX_DEVICE float exp2(float x) { return __builtin_amdgcn_exp2f(x); }
RX_DEVICE float log2(float x) { return __builtin_amdgcn_logf(x); }
RX_DEVICE float rcp(float x) { return __builtin_amdgcn_rcpf(x); }

RX_DEVICE float divide(float a, float b) { return a / b; }

/// NaN if either is.
RX_DEVICE float maximum(float a, float b) { return __builtin_elementwise_maximum(a, b); }
RX_DEVICE float minimum(float a, float b) { return __builtin_elementwise_minimum(a, b); }

// Declared for skeletons to name; no AMD schedule copies asynchronously.
template <bool Reused>
RX_DEVICE void copyAsync(Chunk *to, const void *from, bool valid);
RX_DEVICE void commitCopies();
template <int Pending>
RX_DEVICE void awaitCopies();

} // namespace rx::arch
