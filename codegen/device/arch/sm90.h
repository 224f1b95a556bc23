// Hopper, with `mma.sync` and `wgmma`: the GPU on which the skeletons are timed.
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
RX_PTX_BINARY(divideRoughly, "div.full.f32")
RX_PTX_BINARY(maximum, "max.NaN.f32")
RX_PTX_BINARY(minimum, "min.NaN.f32")

RX_DEVICE U32 ldsAddress(const void *pointer) { return U32(__cvta_generic_to_shared(pointer)); }

/// Copies 16 bytes to LDS, or writes zeros and reads nothing. Only what is `Reused` stays in L1.
template <bool Reused = false>
RX_DEVICE void copyAsync(void *to, const void *from, bool valid) {
  if constexpr (Reused)
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(ldsAddress(to)), "l"(from),
                 "r"(valid ? 16 : 0));
  else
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

#define RX_MMA(name, types, Sum, kind)                                                             \
  RX_DEVICE void name(Sum *c, const U32 *a, const U32 *b) {                                        \
    asm("mma.sync.aligned." types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "                \
        "{%0, %1, %2, %3};"                                                                        \
        : kind(c[0]), kind(c[1]), kind(c[2]), kind(c[3])                                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                       \
  }
RX_MMA(mma16x8x16, "m16n8k16.row.col.f32.f16.f16.f32", float, "+f")
RX_MMA(mmaBrainFloats, "m16n8k16.row.col.f32.bf16.bf16.f32", float, "+f")
RX_MMA(mmaBytes, "m16n8k32.row.col.s32.s8.s8.s32", I32, "+r")

/// Describes 16 k of a tile in LDS whose two chunks of k are `stride` chunks apart.
RX_DEVICE U64 describeTile(const void *tile, int stride) {
  return (ldsAddress(tile) / 16 + (stride << 16)) | U64(8) << 32;
}
RX_DEVICE void publishToWgmma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
RX_DEVICE void beginWgmma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
RX_DEVICE void commitWgmma() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
RX_DEVICE void awaitWgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
/// Keeps the compiler from touching `sum` on the other side of a wgmma's begin or await.
RX_DEVICE void pinRegister(float &sum) { asm volatile("" : "+f"(sum)::"memory"); }

#define RX_NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define RX_NAMES_16 RX_NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define RX_NAMES_24 RX_NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define RX_NAMES_32 RX_NAMES_24 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define RX_NAMES_40 RX_NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define RX_NAMES_48 RX_NAMES_40 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define RX_NAMES_56 RX_NAMES_48 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define RX_NAMES_64 RX_NAMES_56 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define RX_NAMES_128                                                                               \
  RX_NAMES_64 ", %64, %65, %66, %67, %68, %69, %70, %71"                                           \
              ", %72, %73, %74, %75, %76, %77, %78, %79"                                           \
              ", %80, %81, %82, %83, %84, %85, %86, %87"                                           \
              ", %88, %89, %90, %91, %92, %93, %94, %95"                                           \
              ", %96, %97, %98, %99, %100, %101, %102, %103"                                       \
              ", %104, %105, %106, %107, %108, %109, %110, %111"                                   \
              ", %112, %113, %114, %115, %116, %117, %118, %119"                                   \
              ", %120, %121, %122, %123, %124, %125, %126, %127"
#define RX_SUMS_4(use, i) use(c[i]), use(c[(i) + 1]), use(c[(i) + 2]), use(c[(i) + 3])
#define RX_SUMS_8(use, i) RX_SUMS_4(use, i), RX_SUMS_4(use, (i) + 4)
#define RX_SUMS_16(use, i) RX_SUMS_8(use, i), RX_SUMS_8(use, (i) + 8)
#define RX_SUMS_24(use, i) RX_SUMS_16(use, i), RX_SUMS_8(use, (i) + 16)
#define RX_SUMS_32(use, i) RX_SUMS_24(use, i), RX_SUMS_8(use, (i) + 24)
#define RX_SUMS_40(use, i) RX_SUMS_32(use, i), RX_SUMS_8(use, (i) + 32)
#define RX_SUMS_48(use, i) RX_SUMS_40(use, i), RX_SUMS_8(use, (i) + 40)
#define RX_SUMS_56(use, i) RX_SUMS_48(use, i), RX_SUMS_8(use, (i) + 48)
#define RX_SUMS_64(use, i) RX_SUMS_56(use, i), RX_SUMS_8(use, (i) + 56)
#define RX_SUMS_128(use, i) RX_SUMS_64(use, i), RX_SUMS_64(use, (i) + 64)
#define RX_WGMMA(columns, sums, use, rest, ...)                                                    \
  if constexpr (Columns == (columns))                                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {" RX_NAMES_##sums    \
               "}, " rest ";"                                                                      \
               : RX_SUMS_##sums(use, 0)                                                            \
               : __VA_ARGS__)

template <int Columns>
RX_DEVICE void wgmma(float *c, U64 a, U64 b) {
  RX_WGMMA(64, 32, "+f", "%32, %33, 1, 1, 1, 0, 0", "l"(a), "l"(b));
  RX_WGMMA(128, 64, "+f", "%64, %65, 1, 1, 1, 0, 0", "l"(a), "l"(b));
  RX_WGMMA(256, 128, "+f", "%128, %129, 1, 1, 1, 0, 0", "l"(a), "l"(b));
}

/// With `a` in registers, as `mma16x8x16` takes it. Unless it `Adds`, it overwrites `c`.
template <int Columns, bool Adds = true>
RX_DEVICE void wgmma(float *c, const U32 *a, U64 b) {
#define RX_OPERANDS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)
#define RX_FROM_REGISTERS(columns, sums, operands)                                                 \
  if constexpr (Adds) {                                                                            \
    RX_WGMMA(columns, sums, "+f", operands ", 1, 1, 1, 0", RX_OPERANDS);                           \
  } else {                                                                                         \
    RX_WGMMA(columns, sums, "=f", operands ", 0, 1, 1, 0", RX_OPERANDS);                           \
  }
  RX_FROM_REGISTERS(16, 8, "{%8, %9, %10, %11}, %12");
  RX_FROM_REGISTERS(32, 16, "{%16, %17, %18, %19}, %20");
  RX_FROM_REGISTERS(48, 24, "{%24, %25, %26, %27}, %28");
  RX_FROM_REGISTERS(64, 32, "{%32, %33, %34, %35}, %36");
  RX_FROM_REGISTERS(80, 40, "{%40, %41, %42, %43}, %44");
  RX_FROM_REGISTERS(96, 48, "{%48, %49, %50, %51}, %52");
  RX_FROM_REGISTERS(112, 56, "{%56, %57, %58, %59}, %60");
  RX_FROM_REGISTERS(128, 64, "{%64, %65, %66, %67}, %68");
  RX_FROM_REGISTERS(256, 128, "{%128, %129, %130, %131}, %132");
}

} // namespace rx::ptx
#endif

namespace rx::arch {

using namespace ptx;

constexpr int kWaveSize = 32;
constexpr int kCacheDomains = 1;
constexpr unsigned kLdsBytes = 227 << 10, kLdsReadBanks = 32, kLdsTurnOfQuad = 0x00112233;

constexpr bool kHasScalarUnit = false, kPaces = false, kMultipliesDenormalHalves = true;
/// Its matrix units round their running sum toward zero.
constexpr bool kTruncatesSums = true;

/// Only a shuffle shows the compiler that all lanes agree.
RX_DEVICE U32 wave() { return shuffle(thread() / kWaveSize, 0); }
template <int Bit, bool LowerAgree>
RX_DEVICE U32 exchange(U32 value) {
  return shuffle(value, thread() % kWaveSize ^ Bit);
}
RX_DEVICE void pinSchedule() {}
template <int Priority>
RX_DEVICE void setPriority() {}
template <class T>
RX_DEVICE T opaque(T value) {
  return value;
}

// Declared for skeletons to name; halves are always copied asynchronously, and nothing is paced.
template <class T>
RX_DEVICE Chunk loadOrZero(const T *base, U32 offset, bool valid);
template <class T>
RX_DEVICE float loadShifted(const T *base, U32 offset, U32 shift);
template <int Moves, int Products>
RX_DEVICE void interleave();

/// The compiler's division branches, which keeps neighbouring ones from overlapping. This one is
/// exact where the quotient is, and otherwise within 1 ulp (2 at the ends of the range).
RX_DEVICE float divide(float a, float b) {
  float rough = divideRoughly(a, b), correction = fma(-b, rough, a) * rcp(b);
  return abs(correction) < abs(rough) ? rough + correction : rough;
}

/// A matrix "instruction" made of FMAs.
struct MatrixF32 {
  static constexpr int kRows = 4, kColumns = 8, kChunks = 1, kRun = 1;
  static constexpr bool kInFlight = false;
  using Operand = Vec<float, 4>;
  using Sums = Vec<float, 1>;

  RX_DEVICE static int rowOf(int lane, int /*sum*/) { return lane / kColumns; }
  RX_DEVICE static int columnOf(int lane, int /*sum*/) { return lane % kColumns; }
  RX_DEVICE static Operand loadLhs(const Chunk *tile, int /*stride*/, int lane) {
    return bitCast<Operand>(loadOne(tile + rowOf(lane, 0)));
  }
  RX_DEVICE static Operand loadRhs(const Chunk *tile, int /*stride*/, int lane) {
    return bitCast<Operand>(loadOne(tile + columnOf(lane, 0)));
  }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      sums[0] = fma(lhs[i], rhs[i], sums[0]);
    return sums;
  }
};

/// Two 16x8 instructions side by side.
struct MatrixF16 {
  static constexpr int kRows = 16, kColumns = 16, kChunks = 2, kRun = 2, kRunDown = 1;
  static constexpr bool kInFlight = false;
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

struct MatrixBF16 : MatrixF16 {
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    mmaBrainFloats(&sums[0], &lhs[0], &rhs[0]);
    mmaBrainFloats(&sums[4], &lhs[0], &rhs[2]);
    return sums;
  }
};

/// Integer sums travel as the bits of floats.
struct MatrixI8 : MatrixF16 {
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    auto c = bitCast<Vec<I32, 8>>(sums);
    mmaBytes(&c[0], &lhs[0], &rhs[0]);
    mmaBytes(&c[4], &lhs[0], &rhs[2]);
    return bitCast<Sums>(c);
  }
};

/// Four waves, 16 rows each, multiply straight from LDS. The result is in flight until awaited.
template <int Columns>
struct GroupMatrixF16 : MatrixF16 {
  static constexpr int kColumns = Columns;
  static constexpr bool kInFlight = true;
  using Operand = U64;
  using Sums = Vec<float, Columns / 2>;

  RX_DEVICE static Operand loadLhs(const Chunk *tile, int stride, int /*lane*/) {
    return describeTile(tile - thread() / kWaveSize % 4 * kRows, stride);
  }
  RX_DEVICE static Operand loadRhs(const Chunk *tile, int stride, int /*lane*/) {
    return describeTile(tile, stride);
  }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    wgmma<Columns>(&sums[0], lhs, rhs);
    return sums;
  }

  /// Lets the matrix unit see this thread's writes to LDS.
  RX_DEVICE static void publish() { publishToWgmma(); }
  RX_DEVICE static void begin() { beginWgmma(); }
  RX_DEVICE static void commit() { commitWgmma(); }
  template <int Pending>
  RX_DEVICE static void await() {
    awaitWgmma<Pending>();
  }
  RX_DEVICE static void pin(float &sum) { pinRegister(sum); }
};

/// The same, with each wave's left operand in its registers.
template <int Columns>
struct GroupMatrixFromRegistersF16 : GroupMatrixF16<Columns> {
  using Operand = Chunk;
  using Sums = typename GroupMatrixF16<Columns>::Sums;

  RX_DEVICE static Operand loadLhs(const Chunk *tile, int stride, int lane) {
    return MatrixF16::loadLhs(tile, stride, lane);
  }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, U64 rhs, Sums sums) {
    wgmma<Columns>(&sums[0], &lhs[0], rhs);
    return sums;
  }
  RX_DEVICE static Sums multiply(Operand lhs, U64 rhs) {
    Sums sums;
    wgmma<Columns, false>(&sums[0], &lhs[0], rhs);
    return sums;
  }
};

} // namespace rx::arch
