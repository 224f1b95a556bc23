// RDNA3: both halves of a wave hold all of a WMMA's operands.
#pragma once

#include "arch/rdna.h"

namespace rx::arch {

/// A lane holds all 16 k of one row, and the upper 16 lanes repeat the lower.
struct MatrixF16 {
  static constexpr int kRows = 16, kColumns = 16, kChunks = 2, kRun = 1, kRunDown = 1;
  static constexpr bool kInFlight = false;
  using Operand = Vec<Chunk, 2>;
  using Sums = Vec<float, 8>;

  RX_DEVICE static Operand loadLhs(const Chunk *tile, int stride, int lane) {
    return {{loadOne(tile + lane % 16), loadOne(tile + stride + lane % 16)}};
  }
  RX_DEVICE static Operand loadRhs(const Chunk *tile, int stride, int lane) {
    return loadLhs(tile, stride, lane);
  }
  RX_DEVICE static int rowOf(int lane, int sum) { return 2 * sum + lane / 16; }
  RX_DEVICE static int columnOf(int lane, int /*sum*/) { return lane % 16; }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    using Halves = Native<_Float16, 16>;
    return bitCast<Sums>(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32(
        bitCast<Halves>(lhs), bitCast<Halves>(rhs), bitCast<Native<float, 8>>(sums)));
  }
};

struct MatrixBF16 : MatrixF16 {
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    using Halves = Native<I16, 16>;
    return bitCast<Sums>(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(
        bitCast<Halves>(lhs), bitCast<Halves>(rhs), bitCast<Native<float, 8>>(sums)));
  }
};

/// Its 16 k are one chunk. Integer sums travel as the bits of floats.
struct MatrixI8 : MatrixF16 {
  static constexpr int kChunks = 1;
  using Operand = Chunk;

  RX_DEVICE static Operand loadLhs(const Chunk *tile, int /*stride*/, int lane) {
    return loadOne(tile + lane % 16);
  }
  RX_DEVICE static Operand loadRhs(const Chunk *tile, int stride, int lane) {
    return loadLhs(tile, stride, lane);
  }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    constexpr bool kSigned = true, kClamps = false;
    auto a = bitCast<Native<I32, 4>>(lhs), b = bitCast<Native<I32, 4>>(rhs);
    auto c = bitCast<Native<I32, 8>>(sums);
    return bitCast<Sums>(
        __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(kSigned, a, kSigned, b, c, kClamps));
  }
};

} // namespace rx::arch
