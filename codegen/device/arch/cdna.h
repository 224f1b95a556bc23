// What CDNA's targets share: 64 lanes and MFMA.
#pragma once

#include "arch/amdgcn.h"
#include "arch/chunk_matrix.h"

// Packed fp32 instructions cannot overlap an MFMA. So they are off, but for kernels that have none.
#ifndef RX_EMULATOR
#undef RX_KERNEL
#define RX_KERNEL(threads, blocks)                                                                 \
  RX_MATRIX_KERNEL(threads, blocks) __attribute__((target("packed-fp32-ops")))
#endif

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
RX_DEVICE int rawBufferFlags() { return 0x27000; }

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

#define RX_MFMA(name, suffix, ...)                                                                 \
  RX_CHUNK_MATRIX(name, __builtin_amdgcn_mfma_##suffix(a, b, c, 0, 0, 0), __VA_ARGS__)

RX_MFMA(MatrixF32, f32_16x16x4f32, float, float);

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
