// One wave's share of a block's tile, on the target's matrix instruction.
#pragma once

#include "scalar.h"

namespace rx {

template <class Config>
class TileProduct {
  using Matrix = typename Config::Matrix;
  using Sums = typename Matrix::Sums;
  static constexpr int kPlanes = Config::kPlanes;
  static constexpr int kWaveRows = Config::kTileRows / Config::kWavesDown;
  static constexpr int kWaveColumns = Config::kTileColumns / Config::kWavesAcross;
  static constexpr int kDown = kWaveRows / Matrix::kRows, kAcross = kWaveColumns / Matrix::kColumns;
  static constexpr int kSums = sizeof(Sums) / sizeof(float);

public:
  RX_DEVICE TileProduct() {
    U32 wave = arch::thread() / arch::kWaveSize;
    lane = int(arch::thread() % arch::kWaveSize);
    firstRow = int(wave / Config::kWavesAcross) * kWaveRows;
    firstColumn = int(wave % Config::kWavesAcross) * kWaveColumns;
  }

  /// Adds the product of two tiles in LDS.
  RX_DEVICE void accumulate(const Chunk *lhsTile, const Chunk *rhsTile) {
    constexpr int kRows = Config::kTileRows, kColumns = Config::kTileColumns;
#pragma unroll
    for (int chunk = 0; chunk < Config::kTileChunks; chunk += Matrix::kChunks) {
      typename Matrix::Operand lhs[kPlanes][kDown], rhs[kPlanes];
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane) {
        const Chunk *from = lhsTile + (plane * Config::kTileChunks + chunk) * kRows + firstRow;
        RX_EACH(kDown) lhs[plane][e] = Matrix::loadLhs(from + e * Matrix::kRows, kRows, lane);
      }
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const Chunk *from = rhsTile + chunk * kColumns + firstColumn + j * Matrix::kColumns;
        RX_EACH(kPlanes)
        rhs[e] = Matrix::loadRhs(from + e * Config::kTileChunks * kColumns, kColumns, lane);
        if constexpr (kPlanes == 1) {
          RX_EACH(kDown) sums[e][j] = Matrix::multiplyAdd(lhs[0][e], rhs[0], sums[e][j]);
        } else {
          // Matrix units round their running sum downward or toward zero. Starting each step from
          // zero and adding it in ordinary fp32 keeps that bias from growing with k.
          Sums step[kDown];
          RX_EACH(kDown) step[e] = Matrix::multiplyAdd(lhs[1][e], rhs[0], Sums{});
          RX_EACH(kDown) step[e] = Matrix::multiplyAdd(lhs[0][e], rhs[1], step[e]);
          RX_EACH(kDown) step[e] = Matrix::multiplyAdd(lhs[0][e], rhs[0], step[e]);
#pragma unroll
          for (int i = 0; i < kDown; ++i)
            RX_EACH(kSums) sums[i][j][e] += step[i][e];
        }
      }
    }
  }

  /// Writes this wave's sums among rows [first, first + Rows) of the tile to `staged`.
  template <int Rows, int Stride>
  RX_DEVICE void stage(int first, float *staged) const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      int row = firstRow + i * Matrix::kRows - first;
      if (Rows < Config::kTileRows && (row < 0 || row >= Rows))
        continue;
#pragma unroll
      for (int j = 0; j < kAcross; ++j)
#pragma unroll
        for (int sum = 0; sum < kSums; sum += Matrix::kRun) {
          Vec<float, Matrix::kRun> run;
          RX_EACH(Matrix::kRun) run[e] = sums[i][j][sum + e];
          store(staged + (row + Matrix::rowOf(lane, sum)) * Stride + firstColumn +
                    j * Matrix::kColumns + Matrix::columnOf(lane, sum),
                run);
        }
    }
  }

private:
  int lane, firstRow, firstColumn;
  Sums sums[kDown][kAcross] = {};
};

} // namespace rx
