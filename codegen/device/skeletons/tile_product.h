// A block's tile of products on the target's matrix instruction, with operands passing through
// LDS in a pipeline.
#pragma once

#include "skeletons/tile_loader.h"

namespace rx {

/// Each wave holds a grid of the instruction's fragments. Waves take turns down the rows.
template <class Config>
class TileProduct {
  using Index = typename Config::Index;
  using Matrix = typename Config::Matrix;
  using Sums = typename Matrix::Sums;
  using LhsLoader = TileLoader<Config, Config::kTileRows, Config::kLhsRun, Config::kLhsReused != 0>;
  using RhsLoader =
      TileLoader<Config, Config::kTileColumns, Config::kRhsRun, Config::kRhsReused != 0>;

  static constexpr int kPlanes = Config::kPlanes, kChunks = Config::kTileChunks;
  static constexpr int kRowStep = Config::kWavesDown * Matrix::kRows;
  static constexpr int kWaveColumns = Config::kTileColumns / Config::kWavesAcross;
  static constexpr int kDown = Config::kTileRows / kRowStep;
  static constexpr int kAcross = kWaveColumns / Matrix::kColumns;
  static constexpr int kSums = sizeof(Sums) / sizeof(float);

  static constexpr int kStages = Config::kStages, kStageSize = LhsLoader::kSize + RhsLoader::kSize;
  /// Loads run this many steps before the products that use them. A product in flight holds on to
  /// its stage for one more step.
  static constexpr int kAhead = greater(kStages - (Matrix::kInFlight ? 2 : 1), 1);
  static constexpr Index kSteps = ceilDiv<Index>(Config::kDepthChunks, kChunks);
  /// Split products are summed in equal runs of about this many k. In longer ones, the matrix
  /// unit's rounding would show in fp32.
  static constexpr int kRunDepth = 128;
  static constexpr Index kRuns =
      greater<Index>((kSteps * kChunks * 8 + kRunDepth / 2) / kRunDepth, 1);
  static constexpr int kRunSteps = ceilDiv(kSteps, kRuns);
  static constexpr bool kCarries = kPlanes == 2 && kRunSteps < kSteps - kAhead;
  static_assert(kStages * kStageSize * sizeof(Chunk) <= Config::kLdsBytes);

public:
  /// Neighbouring columns that a lane holds.
  static constexpr int kRun = Matrix::kRun;

  RX_DEVICE TileProduct() {
    wave = int(arch::thread() / arch::kWaveSize);
    lane = int(arch::thread() % arch::kWaveSize);
    waveRow = wave % Config::kWavesDown * Matrix::kRows;
    waveColumn = Config::kWavesAcross == 1 ? 0 : wave / Config::kWavesDown * kWaveColumns;
  }

  template <class Tile, class Lhs, class Rhs>
  RX_DEVICE void multiply(const Tile &tile, Lhs lhs, Rhs rhs) {
    LhsLoader lhsLoader(tile.batch, tile.firstRow, Config::kRows, Tile::kRaggedRows);
    RhsLoader rhsLoader(tile.batch, tile.firstColumn, Config::kColumns, Tile::kRaggedColumns);
    auto stageOf = [&](Index step) RX_LAMBDA {
      return reinterpret_cast<Chunk *>(tile.shared) + U32(step) % kStages * kStageSize;
    };
    auto fetch = [&](Index step) RX_LAMBDA {
      lhsLoader.fetch(lhs, step, stageOf(step));
      rhsLoader.fetch(rhs, step, stageOf(step) + LhsLoader::kSize);
    };
    auto commit = [&](Index step) RX_LAMBDA {
      lhsLoader.commit(stageOf(step));
      rhsLoader.commit(stageOf(step) + LhsLoader::kSize);
      if constexpr (Config::kAsync != 0)
        arch::commitCopies();
    };

    RX_EACH(int(lesser<Index>(kAhead, kSteps))) {
      fetch(e);
      commit(e);
    }
    // Groups of waves carry at different steps, so that the matrix unit stays busy.
    Index step = 0, nextCarry = kRunSteps - wave / 4 % 2;
#pragma unroll 1
    for (; step < kSteps - kAhead; ++step) {
      awaitTiles<kAhead - 1>();
      if constexpr (kCarries)
        if (step == nextCarry) {
          carry();
          nextCarry += kRunSteps;
        }
      if constexpr (Matrix::kInFlight) {
        accumulate(stageOf(step));
        fetch(step + kAhead);
        Matrix::template await<1>();
      } else {
        fetch(step + kAhead);
        arch::pinSchedule();
        accumulate(stageOf(step));
        arch::pinSchedule();
      }
      if constexpr (kStages == 1)
        arch::barrier();
      commit(step + kAhead);
    }
    awaitTiles<0>();
#pragma unroll 1
    for (; step < kSteps; ++step)
      accumulate(stageOf(step));
    settle();
    if constexpr (kCarries)
      forEachPair([](float &a, float &b, U32 pair) RX_LAMBDA {
        a += bitCast<float>(pair << 16);
        b += bitCast<float>(pair & kHighHalf);
      });
  }

  /// Writes this wave's sums among rows [first, first + Rows) of the tile to `staged`.
  template <int Rows, int Stride>
  RX_DEVICE void stage(int first, float *staged) const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      int row = waveRow + i * kRowStep - first;
      if (Rows < Config::kTileRows && (row < 0 || row >= Rows))
        continue;
      float *to =
          staged + (row + Matrix::rowOf(lane, 0)) * Stride + waveColumn + Matrix::columnOf(lane, 0);
#pragma unroll
      for (int j = 0; j < kAcross; ++j)
#pragma unroll
        for (int sum = 0; sum < kSums; sum += kRun) {
          Vec<float, kRun> run;
          RX_EACH(kRun) run[e] = sums[i][j][sum + e];
          store(to + (Matrix::rowOf(0, sum) * Stride + j * Matrix::kColumns +
                      Matrix::columnOf(0, sum)),
                run);
        }
    }
  }

private:
  static constexpr U32 kHighHalf = 0xffff0000;

  template <int Pending>
  RX_DEVICE static void awaitTiles() {
    if constexpr (Config::kAsync != 0)
      arch::awaitCopies<Pending>();
    if constexpr (Matrix::kInFlight)
      Matrix::publish();
    arch::barrier();
  }

  /// Adds the product of the two tiles in one stage of LDS.
  RX_DEVICE void accumulate(const Chunk *stage) {
    constexpr int kRows = Config::kTileRows, kColumns = Config::kTileColumns;
    if constexpr (Matrix::kInFlight)
      Matrix::begin();
#pragma unroll
    for (int chunk = 0; chunk < kChunks; chunk += Matrix::kChunks) {
      typename Matrix::Operand lhs[kPlanes][kDown], rhs[kPlanes];
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane) {
        const Chunk *from = stage + (plane * kChunks + chunk) * kRows + waveRow;
        RX_EACH(kDown) lhs[plane][e] = Matrix::loadLhs(from + e * kRowStep, kRows, lane);
      }
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const Chunk *from =
            stage + LhsLoader::kSize + chunk * kColumns + waveColumn + j * Matrix::kColumns;
        RX_EACH(kPlanes) rhs[e] = Matrix::loadRhs(from + e * kChunks * kColumns, kColumns, lane);
        if constexpr (kPlanes == 2) {
          RX_EACH(kDown) sums[e][j] = Matrix::multiplyAdd(lhs[1][e], rhs[0], sums[e][j]);
          RX_EACH(kDown) sums[e][j] = Matrix::multiplyAdd(lhs[0][e], rhs[1], sums[e][j]);
        }
        RX_EACH(kDown) sums[e][j] = Matrix::multiplyAdd(lhs[0][e], rhs[0], sums[e][j]);
      }
    }
    if constexpr (Matrix::kInFlight)
      Matrix::commit();
  }

  /// Waits for products in flight.
  RX_DEVICE void settle() {
    if constexpr (Matrix::kInFlight) {
      Matrix::template await<0>();
      pin();
    }
  }

  RX_DEVICE void pin() {
    if constexpr (Matrix::kInFlight)
      forEachPair([](float &a, float &b, U32 /*pair*/) RX_LAMBDA {
        Matrix::pin(a);
        Matrix::pin(b);
      });
  }

  /// Matrix units round their running sum downward or toward zero, by an amount that grows with
  /// it. This moves its leading 8 bits aside, rounding once as fp32 does, and leaves it the rest.
  /// That takes half the registers of a second set of sums.
  RX_DEVICE void carry() {
    settle();
    forEachPair([](float &a, float &b, U32 &pair) RX_LAMBDA {
      a += bitCast<float>(pair << 16);
      b += bitCast<float>(pair & kHighHalf);
      U32 highA = bitCast<U32>(a) & kHighHalf, highB = bitCast<U32>(b) & kHighHalf;
      a -= bitCast<float>(highA);
      b -= bitCast<float>(highB);
      pair = highA >> 16 | highB;
    });
    pin();
  }

  template <class Visit>
  RX_DEVICE void forEachPair(Visit visit) {
#pragma unroll
    for (int i = 0; i < kDown; ++i)
#pragma unroll
      for (int j = 0; j < kAcross; ++j)
        RX_EACH(kSums / 2) visit(sums[i][j][2 * e], sums[i][j][2 * e + 1], carried[i][j][e]);
  }

  int wave, lane, waveRow, waveColumn;
  Sums sums[kDown][kAcross] = {};
  U32 carried[kDown][kAcross][ceilDiv(kSums, 2)] = {};
};

} // namespace rx
