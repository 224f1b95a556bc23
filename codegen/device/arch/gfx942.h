// CDNA3: 64 lanes and MFMA.
#pragma once

#include "arch/amdgcn.h"

namespace rx::arch {

constexpr int kWaveSize = 64;
/// Consecutive blocks go to different XCDs, each with its own L2.
constexpr int kCacheDomains = 8;
/// Two waves to a SIMD hide too little, so main loops order their instructions: see `PacedSums`.
constexpr bool kPaces = true;
constexpr bool kMultipliesDenormalHalves = true;

constexpr int wavesPerSimd(int threads, int blocks) {
  return wavesPerSimd(threads, blocks, kWaveSize);
}
RX_DEVICE U32 wave() { return scalarWave<kWaveSize>(); }
RX_DEVICE U64 ballot(bool vote) { return __builtin_amdgcn_ballot_w64(vote); }

/// `value` as the lane has it whose number differs in `Bit`. `LowerAgree` promises that lanes which
/// differ in lower bits alone have the same value.
template <int Bit, bool LowerAgree>
RX_DEVICE U32 exchange(U32 value) {
  constexpr int kSwapNeighbours = 0xb1, kSwapPairs = 0x4e, kMirrorFour = 0x1b, kMirrorEight = 0x141;
  constexpr int kRotateByEight = 0x128, kSwizzleXor16 = 0x401f;
  if constexpr (Bit <= 2)
    return moveInRow<Bit == 1 ? kSwapNeighbours : kSwapPairs>(value);
  else if constexpr (Bit == 4)
    return moveInRow<kMirrorEight>(LowerAgree ? value : moveInRow<kMirrorFour>(value));
  else if constexpr (Bit == 8)
    return moveInRow<kRotateByEight>(value);
  else if constexpr (Bit == 16)
    return __builtin_amdgcn_ds_swizzle(static_cast<int>(value), kSwizzleXor16);
  else
    return shuffle(value, thread() % kWaveSize ^ Bit);
}

/// Each group of 16 lanes reads its own chunk and feeds it to successive MFMAs. That permutes k,
/// equally for both operands.
struct Mfma16x16 {
  static constexpr int kRows = 16, kColumns = 16, kChunks = 4, kRun = 1, kRunDown = 4;
  static constexpr bool kInFlight = false;
  using Operand = Chunk;
  using Sums = Vec<float, 4>;

  RX_DEVICE static Operand loadLhs(const Chunk *tile, int stride, int lane) {
    return loadOne(tile + lane / 16 * stride + lane % 16);
  }
  RX_DEVICE static Operand loadRhs(const Chunk *tile, int stride, int lane) {
    return loadLhs(tile, stride, lane);
  }
  RX_DEVICE static int rowOf(int lane, int sum) { return lane / 16 * 4 + sum; }
  RX_DEVICE static int columnOf(int lane, int /*sum*/) { return lane % 16; }
};

/// Two instructions, each on one `Half` of a chunk. Integer sums travel as the bits of floats.
template <class Half, class Sum, class Instruction>
struct MfmaPair : Mfma16x16 {
  static constexpr int kInstructions = 2;
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    using Halves = Vec<Half, kInstructions>;
    auto c = bitCast<Native<Sum, 4>>(sums);
#pragma unroll
    for (int i = 0; i < kInstructions; ++i)
      c = Instruction::issue(bitCast<Halves>(lhs)[i], bitCast<Halves>(rhs)[i], c);
    return bitCast<Sums>(c);
  }
};

#define RX_MFMA_PAIR(name, builtin, Sum, ...)                                                      \
  struct name : MfmaPair<__VA_ARGS__, Sum, name> {                                                 \
    template <class Half, class C>                                                                 \
    RX_DEVICE static C issue(Half a, Half b, C c) {                                                \
      return builtin(a, b, c, 0, 0, 0);                                                            \
    }                                                                                              \
  };
RX_MFMA_PAIR(MatrixF16, __builtin_amdgcn_mfma_f32_16x16x16f16, float, Native<_Float16, 4>)
RX_MFMA_PAIR(MatrixBF16, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k, float, Native<I16, 4>)
RX_MFMA_PAIR(MatrixF8, __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8, float, I64)
RX_MFMA_PAIR(MatrixI8, __builtin_amdgcn_mfma_i32_16x16x32_i8, I32, I64)

struct MatrixF32 : Mfma16x16 {
  static constexpr int kInstructions = 4;
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    auto c = bitCast<Native<float, 4>>(sums);
#pragma unroll
    for (int i = 0; i < kInstructions; ++i)
      c = __builtin_amdgcn_mfma_f32_16x16x4f32(bitCast<float>(lhs[i]), bitCast<float>(rhs[i]), c, 0,
                                               0, 0);
    return bitCast<Sums>(c);
  }
};

/// Multiplies a weight for each of `kRows` rows by each lane's own value. A lane brings the weight
/// of the row that is its number modulo `kRows`.
struct OuterProduct {
  static constexpr int kRows = 4;
  using Sums = Vec<float, kRows>;

  RX_DEVICE static Sums multiplyAdd(float weight, float value, Sums sums) {
    auto c = bitCast<Native<float, 4>>(sums);
    return bitCast<Sums>(__builtin_amdgcn_mfma_f32_4x4x1f32(weight, value, c, 0, 0, 0));
  }
};

} // namespace rx::arch
