// A block's tile of products on the target's matrix instruction, with operands passing through
// LDS in a pipeline.
#pragma once

#include "skeletons/paced_sums.h"
#include "skeletons/tile_loader.h"

namespace rx {

/// Each `GroupRows` rows of the left operand are zero outside a span of its chunks. `Bounds` are
/// the first chunk and the end of each span.
template <I64 GroupRows, int... Bounds>
struct Spans {
  /// The least span that holds those of rows `first` to `last`.
  template <class Index>
  RX_DEVICE static Vec<int, 2> over(Index first, Index last) {
    constexpr Vec<int, sizeof...(Bounds)> kBounds{{Bounds...}};
    Vec<int, 2> span{{1 << 30, 0}};
    RX_EACH(int(sizeof...(Bounds)) / 2)
    if (first < (e + 1) * GroupRows && last >= e * GroupRows)
      span = {{lesser(span[0], kBounds[2 * e]), greater(span[1], kBounds[2 * e + 1])}};
    return span;
  }
};

template <class Config>
class TileProduct {
  using Index = typename Config::Index;
  using Matrix = typename Config::Matrix;
  using Sums = PacedSums<Config, Config::kTileRows, Config::kTileColumns>;
  using LhsLoader = TileLoader<Config, Config::kTileRows, Config::kLhsRun, Config::kLhsReused != 0>;
  using RhsLoader =
      TileLoader<Config, Config::kTileColumns, Config::kRhsRun, Config::kRhsReused != 0>;

  static constexpr int kPlanes = Config::kPlanes, kChunks = Config::kTileChunks;
  static constexpr int kStages = Config::kStages, kStageSize = LhsLoader::kSize + RhsLoader::kSize;
  /// Loads run this many steps before the products that use them. A product in flight holds on to
  /// its stage for one more step.
  static constexpr int kAhead = greater(kStages - (Matrix::kInFlight ? 2 : 1), 1);
  static constexpr Index kSteps = ceilDiv<Index>(Config::kDepthChunks, kChunks);
  static constexpr int kRunSteps = stepsPerRun<Config>(kSteps, kChunks);
  static constexpr bool kCarries = Sums::kMayCarry && kRunSteps < kSteps - (arch::kPaces ? 1 : 0);
  static_assert(kStages * kStageSize * sizeof(Chunk) <= Config::kLdsBytes);

public:
  /// Neighbouring columns that a lane holds.
  static constexpr int kRun = Matrix::kRun;
  static constexpr bool kScales = false;

  template <class Tile, class Lhs, class Rhs, class RowSpans>
  RX_DEVICE void multiply(const Tile &tile, Lhs lhs, Rhs rhs, RowSpans /*spans*/) {
    Vec<int, 2> span = RowSpans::over(tile.firstRow, tile.firstRow + Tile::kUsedRows - 1);
    Index first = span[0] / kChunks;
    // The pipeline starts with this many steps, whether or not they are zero.
    constexpr Index kFewest = lesser<Index>(kAhead + 1, kSteps);
    Index steps = greater<Index>(ceilDiv(span[1], kChunks) - first, kFewest);
    multiply(tile, lhs, rhs, lesser(first, kSteps - steps), steps);
  }

  template <class Tile, class Lhs, class Rhs>
  RX_DEVICE void multiply(const Tile &tile, Lhs lhs, Rhs rhs, Index firstStep = 0,
                          Index steps = kSteps) {
    LhsLoader lhsLoader(tile.batch, tile.firstRow, tile.rows, Tile::kRaggedRows);
    RhsLoader rhsLoader(tile.batch, tile.firstColumn, tile.columns, Tile::kRaggedColumns);
    auto stageOf = [&](Index step) RX_LAMBDA {
      return reinterpret_cast<Chunk *>(tile.shared) + U32(step) % kStages * kStageSize;
    };
    auto fetch = [&](Index step) RX_LAMBDA {
      lhsLoader.fetch(lhs, firstStep + step, stageOf(step));
      rhsLoader.fetch(rhs, firstStep + step, stageOf(step) + LhsLoader::kSize);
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
    if constexpr (arch::kPaces && kSteps > 1)
      fetch(1);
    // Groups of waves carry at different steps, so that the matrix unit stays busy.
    Index step = 0, nextCarry = kRunSteps - int(arch::wave()) / 4 % 2;
    // With products in flight, a carry comes within the last step of its run.
    auto endsRun = [&]() RX_LAMBDA {
      if (!kCarries || step + 1 < nextCarry || nextCarry >= steps)
        return false;
      nextCarry += kRunSteps;
      return true;
    };
#pragma unroll 1
    for (; step < steps - kAhead; ++step) {
      awaitTiles<Config, kAhead - 1>();
      if constexpr (arch::kPaces) {
        static_assert(kAhead == 1);
        if (kCarries && step == nextCarry) {
          sums.carry();
          nextCarry += kRunSteps;
        }
        pace<LhsLoader::kMoves + RhsLoader::kMoves>(stageOf(step), [&]() RX_LAMBDA {
          if constexpr (kStages == 1)
            arch::barrier();
          commit(step + 1);
          fetch(lesser(step + 2, steps - 1));
        });
        continue;
      } else if constexpr (Matrix::kInFlight) {
        accumulate(stageOf(step), endsRun());
        fetch(step + kAhead);
        Matrix::template await<kPlanes>();
      } else {
        fetch(step + kAhead);
        arch::pinSchedule();
        accumulate(stageOf(step), endsRun());
        arch::pinSchedule();
        sums.settle();
      }
      if constexpr (kStages == 1)
        arch::barrier();
      commit(step + kAhead);
    }
    awaitTiles<Config, 0>();
    if constexpr (arch::kPaces) {
      pace<0>(stageOf(step), []() RX_LAMBDA {});
      sums.flush();
    } else {
#pragma unroll 1
      for (; step < steps; ++step)
        accumulate(stageOf(step), endsRun());
    }
    sums.settle();
    if constexpr (kCarries)
      sums.gather();
  }

  template <class Visit>
  RX_DEVICE void forEachSum(Visit visit) const {
    sums.forEachSum(visit);
  }

  /// Writes this wave's sums among rows [first, first + Rows) of the tile to `staged`.
  template <int Rows, int Stride>
  RX_DEVICE void stage(int first, float *staged) const {
    sums.template stage<Rows, Stride>(first, staged);
  }

private:
  /// Adds the product of the two tiles in one stage of LDS.
  RX_DEVICE void accumulate(const Chunk *stage, bool endsRun) {
    constexpr int kRows = Config::kTileRows, kColumns = Config::kTileColumns;
    constexpr int kDepths = kChunks / Matrix::kChunks;
    const Chunk *rhs = stage + LhsLoader::kSize;
    typename Matrix::Operand lhs[kDepths][kPlanes][Sums::kDown];
#pragma unroll
    for (int depth = 0; depth < kDepths; ++depth) {
      int chunk = depth * Matrix::kChunks;
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane) {
        const Chunk *from = stage + (plane * kChunks + chunk) * kRows + sums.row;
        RX_EACH(Sums::kDown) {
          lhs[depth][plane][e] = Matrix::loadLhs(from + e * Sums::kRowStep, kRows, sums.lane);
        }
      }
      if constexpr (!Matrix::kInFlight)
        sums.add(lhs[depth], rhs + chunk * kColumns, kChunks * kColumns);
    }
    if constexpr (Matrix::kInFlight)
      sums.template start<kPlanes>(Batch<decltype(lhs)>{lhs, kDepths, rhs, kChunks * kColumns},
                                   endsRun);
  }

  /// The same, with a `refill` of LDS among the last products.
  template <int Moves, class Refill>
  RX_DEVICE void pace(const Chunk *stage, Refill refill) {
    constexpr int kRows = Config::kTileRows, kColumns = Config::kTileColumns;
    auto chunkOf = [](int depth, int plane)
                       RX_LAMBDA { return plane * kChunks + depth * Matrix::kChunks; };
    sums.template addStage<kChunks / Matrix::kChunks, kRows, Moves>(
        [&](int depth, int plane, int i) RX_LAMBDA {
          return stage + chunkOf(depth, plane) * kRows + sums.row + i * Sums::kRowStep;
        },
        [&](int depth, int plane)
            RX_LAMBDA { return stage + LhsLoader::kSize + chunkOf(depth, plane) * kColumns; },
        refill);
  }

  Sums sums;
};

} // namespace rx
