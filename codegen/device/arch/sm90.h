// Hopper with `mma.sync`: the GPU on which the skeletons are timed.
#pragma once

#include "arch/fma.h"

// One function per instruction. The emulator has its own.
#ifndef RX_EMULATOR
namespace rx::ptx {

RX_DEVICE U32 thread() { return threadIdx.x; }
RX_DEVICE U32 block() { return blockIdx.x; }
RX_DEVICE void barrier() { __syncthreads(); }
RX_DEVICE U32 shuffle(U32 value, U32 from) { return __shfl_sync(~0U, value, from); }
RX_DEVICE U32 ballot(bool vote) { return __ballot_sync(~0U, vote); }

#define RX_PTX_UNARY(name, instruction)                                                            \
  RX_DEVICE float name(float x) {                                                                  \
    asm(instruction " %0, %0;" : "+f"(x));                                                         \
    return x;                                                                                      \
  }
#define RX_PTX_BINARY(name, instruction)                                                           \
  RX_DEVICE float name(float a, float b) {                                                         \
    asm(instruction " %0, %0, %1;" : "+f"(a) : "f"(b));                                            \
    return a;                                                                                      \
  }
RX_PTX_UNARY(exp2, "ex2.approx.ftz.f32")
RX_PTX_UNARY(log2, "lg2.approx.ftz.f32")
RX_PTX_UNARY(rcp, "rcp.approx.ftz.f32")
RX_PTX_BINARY(maximum, "max.NaN.f32")
RX_PTX_BINARY(minimum, "min.NaN.f32")

RX_DEVICE U32 ldsAddress(const void *pointer) { return U32(__cvta_generic_to_shared(pointer)); }

/// Copies 16 bytes to LDS, or writes zeros and reads nothing.
RX_DEVICE void copyAsync(void *to, const void *from, bool valid) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(ldsAddress(to)), "l"(from),
               "r"(valid ? 16 : 0));
}
RX_DEVICE void commitCopies() { asm volatile("cp.async.commit_group;"); }
template <int Pending>
RX_DEVICE void awaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

RX_DEVICE void ldmatrix4(U32 *to, const void *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(ldsAddress(row)));
}

RX_DEVICE void mma16x8x16(float *c, const U32 *a, const U32 *b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

} // namespace rx::ptx
#endif

namespace rx::arch {

using namespace ptx;

constexpr int kWaveSize = 32;
constexpr int kCacheDomains = 1;

RX_DEVICE void pinSchedule() {}

/// Two 16x8 instructions side by side.
struct MatrixF16 {
  static constexpr int kRows = 16, kColumns = 16, kChunks = 2, kRun = 2;
  using Operand = Chunk;
  using Sums = Vec<float, 8>;

  RX_DEVICE static Operand loadLhs(const Chunk *tile, int stride, int lane) {
    Operand operand;
    ldmatrix4(&operand[0], tile + lane / 16 * stride + lane % 16);
    return operand;
  }
  RX_DEVICE static Operand loadRhs(const Chunk *tile, int stride, int lane) {
    Operand operand;
    ldmatrix4(&operand[0], tile + lane / 8 % 2 * stride + lane / 16 * 8 + lane % 8);
    return operand;
  }
  RX_DEVICE static int rowOf(int lane, int sum) { return lane / 4 + sum / 2 % 2 * 8; }
  RX_DEVICE static int columnOf(int lane, int sum) { return sum / 4 * 8 + lane % 4 * 2 + sum % 2; }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    mma16x8x16(&sums[0], &lhs[0], &rhs[0]);
    mma16x8x16(&sums[4], &lhs[0], &rhs[2]);
    return sums;
  }
};

} // namespace rx::arch
