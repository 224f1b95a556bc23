// The PTX instructions of arch/sm90.h.
#pragma once

#include "emulator/lanes.h"
#include "emulator/matrix.h"
#include "emulator/memory.h"

namespace rx::emulator {

/// Lanes 8m to 8m + 7 name the rows of matrix m. Four lanes share a row, a word each.
struct LoadMatrices {
  static constexpr const char *kName = "an ldmatrix";
  static constexpr bool kNeedsEveryLane = true;
  unsigned *to;
  const unsigned *row;

  static const char *perform(LoadMatrices *const *lanes, unsigned /*waveSize*/) {
    for (int lane = 0; lane < 32; ++lane)
      for (int matrix = 0; matrix < 4; ++matrix)
        lanes[lane]->to[matrix] = lanes[8 * matrix + lane / 4]->row[lane % 4];
    return nullptr;
  }
};

/// m16n8k16, or k32 for bytes. Lane l holds word l % 4 of row l / 4 in each block of 8 rows by 4
/// words of A and transposed B, and likewise two sums of C. A's blocks come column by column.
template <class Element>
struct Mma {
  static constexpr const char *kName = "an mma.sync";
  static constexpr bool kNeedsEveryLane = true;
  static constexpr int kRun = 4 / sizeof(Element);
  Vector<Element, 4 * kRun> a;
  Vector<Element, 2 * kRun> b;
  float *c;

  static const char *perform(Mma *const *lanes, unsigned /*waveSize*/) {
    Product<8, 8 * kRun> product;
    auto sumOf = [&](int lane, int e) -> float & {
      return at(product.c[lane / 4 + e / 2 * 8], lane % 4 * 2 + e % 2);
    };
    for (int lane = 0; lane < 32; ++lane) {
      auto a = __builtin_convertvector(lanes[lane]->a, Vector<float, 4 * kRun>);
      auto b = __builtin_convertvector(lanes[lane]->b, Vector<float, 2 * kRun>);
      auto termOf = [&](int block, int e) { return (4 * block + lane % 4) * kRun + e % kRun; };
      for (int e = 0; e < 4 * kRun; ++e)
        at(product.a[lane / 4 + e / kRun % 2 * 8], termOf(e / kRun / 2, e)) = a[e];
      for (int e = 0; e < 2 * kRun; ++e)
        at(product.b[termOf(e / kRun, e)], lane / 4) = b[e];
      for (int e = 0; e < 4; ++e)
        sumOf(lane, e) = lanes[lane]->c[e];
    }
    if constexpr (kIsBrainFloat<Element>)
      product.smallestNormal = 0x1p-126;
    if constexpr (sizeof(Element) == 1)
      product.addAsFmaChain();
    else
      product.addAsHopper();
    for (int lane = 0; lane < 32; ++lane)
      for (int e = 0; e < 4; ++e)
        lanes[lane]->c[e] = sumOf(lane, e);
    return nullptr;
  }
};

} // namespace rx::emulator

namespace rx::ptx {

using emulator::ballot, emulator::barrier, emulator::shuffle;
using emulator::exp2, emulator::log2, emulator::rcp;

inline unsigned thread() { return emulator::currentBlock->thread; }
inline unsigned block() { return unsigned(emulator::currentBlock->index); }
inline float divideRoughly(float a, float b) { return a / b; }
inline float maximum(float a, float b) { return __builtin_elementwise_maximum(a, b); }
inline float minimum(float a, float b) { return __builtin_elementwise_minimum(a, b); }

template <bool Reused = false>
[[gnu::always_inline]] inline void copyAsync(void *to, const void *from, bool valid) {
  if (valid)
    emulator::access(from, emulator::kCopyBytes, /*isWrite=*/false);
  emulator::access(to, emulator::kCopyBytes, /*isWrite=*/true);
  emulator::beginCopy(to, valid ? from : nullptr);
}
inline void commitCopies() { emulator::closeCopyGroup(); }
template <int Pending>
void awaitCopies() {
  emulator::landCopies(Pending);
}

inline void ldmatrix4(unsigned *to, const void *row) {
  emulator::access(row, 16, /*isWrite=*/false);
  emulator::LoadMatrices operands{to, static_cast<const unsigned *>(row)};
  emulator::joinWave(operands);
}

template <class Element = _Float16>
void mma16x8x16(float *c, const unsigned *a, const unsigned *b) {
  emulator::Mma<Element> operands{{}, {}, c};
  __builtin_memcpy(&operands.a, a, sizeof operands.a);
  __builtin_memcpy(&operands.b, b, sizeof operands.b);
  emulator::joinWave(operands);
}

template <class Element = __bf16>
void mmaBrainFloats(float *c, const unsigned *a, const unsigned *b) {
  mma16x8x16<Element>(c, a, b);
}

template <class Element = int8_t>
void mmaBytes(int *c, const unsigned *a, const unsigned *b) {
  emulator::Vector<float, 4> sums{};
  mma16x8x16<Element>(&emulator::at(sums, 0), a, b);
  auto total = emulator::addWrapping(emulator::Vector<int, 4>{c[0], c[1], c[2], c[3]}, sums);
  __builtin_memcpy(c, &total, sizeof total);
}

inline uint64_t describeTile(const void *tile, int stride) {
  return (uintptr_t(tile) - uintptr_t(emulator::currentBlock->lds)) / 16 | uint64_t(stride) << 32;
}
// A wgmma finishes at once here, so a missing await does not show.
inline void publishToWgmma() {}
inline void beginWgmma() {}
inline void commitWgmma() {}
template <int Pending>
void awaitWgmma() {}
inline void pinRegister(float & /*sum*/) {}

inline const void *rowOfTile(uint64_t tile, unsigned chunk, unsigned row) {
  return reinterpret_cast<const char *>(emulator::currentBlock->lds) +
         (uint32_t(tile) + chunk * (tile >> 32) + row) * 16;
}

/// Each wave takes its 16 of the 64 rows through `mma.sync`, which has the same layout and
/// rounding.
template <int Columns, bool Adds = true>
void wgmma(float *c, const unsigned *a, uint64_t b) {
  if constexpr (!Adds)
    __builtin_memset(c, 0, Columns / 2 * sizeof(float));
  unsigned lane = thread() % 32, rhs[4];
  for (int column = 0; column < Columns; column += 16, c += 8) {
    ldmatrix4(rhs, rowOfTile(b, lane / 8 % 2, column + lane / 16 * 8 + lane % 8));
    mma16x8x16(c, a, rhs);
    mma16x8x16(c + 4, a, rhs + 2);
  }
}
template <int Columns>
void wgmma(float *c, uint64_t a, uint64_t b) {
  unsigned lane = thread() % 32, lhs[4];
  ldmatrix4(lhs, rowOfTile(a, lane / 16, thread() / 32 % 4 * 16 + lane % 16));
  wgmma<Columns>(c, lhs, b);
}

} // namespace rx::ptx
