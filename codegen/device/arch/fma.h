// A matrix "instruction" made of FMAs, for 32-lane targets that have none for fp32.
#pragma once

#include "base.h"

namespace rx::arch {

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

} // namespace rx::arch
