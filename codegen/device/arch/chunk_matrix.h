// The 16x16 matrix instructions of CDNA and RDNA4, in which no lane repeats another's operands.
#pragma once

#include "base.h"

namespace rx::arch {

/// Each group of 16 lanes reads its own chunk, and feeds one `Piece` of it after another to
/// `Instruction`. That permutes k, equally for both operands. Integer sums travel as the bits of
/// floats.
template <int WaveSize, class Instruction, class Sum, class Piece>
struct ChunkMatrix {
  static constexpr int kRows = 16, kColumns = 16, kChunks = WaveSize / 16;
  static constexpr int kRun = 1, kRunDown = kRows / kChunks;
  static constexpr int kInstructions = sizeof(Chunk) / sizeof(Piece);
  static constexpr bool kInFlight = false;
  using Operand = Chunk;
  using Sums = Vec<float, kRunDown>;

  RX_DEVICE static Operand loadLhs(const Chunk *tile, int stride, int lane) {
    return loadOne(tile + lane / 16 * stride + lane % 16);
  }
  RX_DEVICE static Operand loadRhs(const Chunk *tile, int stride, int lane) {
    return loadLhs(tile, stride, lane);
  }
  RX_DEVICE static int rowOf(int lane, int sum) { return lane / 16 * kRunDown + sum; }
  RX_DEVICE static int columnOf(int lane, int /*sum*/) { return lane % 16; }
  RX_DEVICE static Sums multiplyAdd(Operand lhs, Operand rhs, Sums sums) {
    using Pieces = Vec<Piece, kInstructions>;
    auto c = bitCast<Native<Sum, kRunDown>>(sums);
#pragma unroll
    for (int i = 0; i < kInstructions; ++i)
      c = Instruction::issue(bitCast<Pieces>(lhs)[i], bitCast<Pieces>(rhs)[i], c);
    return bitCast<Sums>(c);
  }
};

/// `call` is a builtin's, on `a`, `b` and `c`. The types of a sum and of a piece follow.
#define RX_CHUNK_MATRIX(name, call, ...)                                                           \
  struct name : ChunkMatrix<kWaveSize, name, __VA_ARGS__> {                                        \
    template <class Piece, class C>                                                                \
    RX_DEVICE static C issue(Piece a, Piece b, C c) {                                              \
      return call;                                                                                 \
    }                                                                                              \
  }

} // namespace rx::arch
