// What RDNA's targets share: 32 lanes, and FMA for fp32.
#pragma once

#include "arch/amdgcn.h"
#include "arch/fma.h"

namespace rx::arch {

constexpr int kWaveSize = 32;
constexpr int kCacheDomains = 1;
constexpr bool kPaces = false;
/// What WMMA does with them is unconfirmed.
constexpr bool kMultipliesDenormalHalves = false;
constexpr unsigned kLdsBytes = 64 << 10, kLdsReadBanks = 32, kLdsTurnOfQuad = 0x00112233;

constexpr int wavesPerSimd(int threads, int blocks) {
  return wavesPerSimd(threads, blocks, kWaveSize);
}
RX_DEVICE U32 wave() { return scalarWave<kWaveSize>(); }
RX_DEVICE U64 ballot(bool vote) { return __builtin_amdgcn_ballot_w32(vote); }
RX_DEVICE int rawBufferFlags() { return 0x31027000; }

/// `value` as the lane has it whose number differs in `Bit`.
template <int Bit, bool LowerAgree>
RX_DEVICE U32 exchange(U32 value) {
  constexpr int kRowXor = 0x160;
  // A move of its own keeps DPP out of the 12-byte encodings.
  if constexpr (Bit < 16)
    return opaque(moveInRow<kRowXor + Bit>(value));
  else
    return __builtin_amdgcn_permlanex16(value, value, 0x76543210, 0xfedcba98, false, false);
}

/// FMAs, of which two issue together if they take each operand from different register banks. So a
/// lane has two sums, and the second takes its k in another order.
struct MatrixF32 {
  static constexpr int kRows = 4, kColumns = 16, kChunks = 1, kRun = 1, kRunDown = 1;
  static constexpr bool kInFlight = false;
  using Operand = Vec<float, 4>;
  using Sums = Vec<float, 2>;

  RX_DEVICE static int rowOf(int lane, int /*sum*/) { return lane / 8; }
  RX_DEVICE static int columnOf(int lane, int sum) { return lane % 8 + 8 * sum; }
  RX_DEVICE static Operand loadLhs(const Chunk *tile, int /*stride*/, int lane) {
    return bitCast<Operand>(loadOne(tile + rowOf(lane, 0)));
  }
  RX_DEVICE static Vec<Operand, 2> loadRhs(const Chunk *tile, int /*stride*/, int lane) {
    return {{bitCast<Operand>(loadOne(tile + columnOf(lane, 0))),
             bitCast<Operand>(loadOne(tile + columnOf(lane, 1)))}};
  }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Vec<Operand, 2> rhs, Sums sums) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      sums[0] = fma(lhs[k], rhs[0][k], sums[0]);
      sums[1] = fma(lhs[k ^ 1], rhs[1][k ^ 1], sums[1]);
    }
    return sums;
  }
};

} // namespace rx::arch
