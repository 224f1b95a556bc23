// Keeps the matrix unit busy where tiles reach LDS through registers, by giving each wave products
// to issue while it reads, while it writes, and on both sides of each barrier.
#pragma once

#include "skeletons/wave_sums.h"

namespace rx {

/// Sums that take a stage of LDS one column of fragments at a time. The last column's operands are
/// held back, and multiplied while the first ones of the next stage load.
template <class Config, int Rows, int Columns>
class PacedSums : public WaveSums<Config, Rows, Columns> {
  using Base = WaveSums<Config, Rows, Columns>;
  using Matrix = typename Config::Matrix;
  using Operand = typename Matrix::Operand;
  using Planes = Vec<Operand, Config::kPlanes>;
  static constexpr int kPlanes = Config::kPlanes;

public:
  using Base::kAcross;
  using Base::kDown;

  /// Adds `Depths` times an instruction's depth of products. `lhsAt(depth, plane, i)` and
  /// `rhsAt(depth, plane)` are tiles in LDS: of fragment row `i`, and of all columns. After the
  /// last read, `refill()` may make `Moves` writes to LDS and as many global loads.
  template <int Depths, int LhsStride, int Moves, class Lhs, class Rhs, class Refill>
  RX_DEVICE void addStage(Lhs lhsAt, Rhs rhsAt, Refill refill) {
    constexpr int kColumns = Depths * kAcross;
    // So many columns go with reads, the held one among them. The others cover the refill.
    constexpr int kReading = kColumns - lesser(kAcross - 1, ceilDiv(kColumns, 2 * kPlanes));
    Planes rhs[kColumns + 1];
    rhs[0] = heldRhs;
    // Vector work of other waves must wait for the gaps between these products.
    arch::setPriority<1>();
#pragma unroll
    for (int at = 0; at < kReading; ++at) {
#pragma unroll
      for (int i = 0; i < kColumns; ++i)
        if (at == ceilDiv(i * (kReading - 1), greater(kColumns - 1, 1)))
          RX_EACH(kPlanes) {
            const Chunk *from = rhsAt(i / kAcross, e) + this->column;
            rhs[i + 1][e] =
                Matrix::loadRhs(from + i % kAcross * Matrix::kColumns, Columns, this->lane);
          }
      arch::pinSchedule();
      if (at % kAcross != 0) {
        addColumn(at - 1, rhs[at]);
        arch::pinSchedule();
        continue;
      }
      // The last column of a depth frees each left operand for that of the next.
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        this->template addFragments<1>(i, kAcross - 1, lhs, rhs[at]);
        arch::pinSchedule();
        RX_EACH(kPlanes)
        lhs[e][i] = Matrix::loadLhs(lhsAt(at / kAcross, e, i), LhsStride, this->lane);
      }
    }
    arch::pinSchedule();
    refill();
    RX_EACH(kColumns - kReading) addColumn(kReading - 1 + e, rhs[kReading + e]);
    constexpr int kProducts = (kColumns - kReading) * kDown * (kPlanes == 2 ? 3 : 1);
    arch::interleave<Moves, kProducts * Matrix::kInstructions>();
    arch::pinSchedule();
    heldRhs = rhs[kColumns];
    arch::setPriority<0>();
  }

  /// Adds what is held back.
  RX_DEVICE void flush() {
    if constexpr (arch::kPaces) {
      addColumn(kAcross - 1, heldRhs);
      heldRhs = {};
      RX_EACH(kPlanes * kDown) lhs[e / kDown][e % kDown] = {};
    }
  }

private:
  RX_DEVICE void addColumn(int column, const Planes &rhs) {
    this->template addFragments<kDown>(0, column % kAcross, lhs, rhs);
  }

  Operand lhs[kPlanes][kDown] = {};
  Planes heldRhs = {};
};

} // namespace rx
