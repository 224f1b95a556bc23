// Tiled matrix products: GEMM and implicit convolution. Operand functors deliver 16-byte chunks
// along k, and the sums pass through LDS so that the epilogue stores whole vectors, whatever the
// matrix instruction's lane layout.
#pragma once

#include "skeletons/tile_loader.h"
#include "skeletons/tile_product.h"

namespace rx {

/// For a product that needs no second look.
struct NoRepair {};

/// `estimate(batch, row, vector, sums)` unscales sums in place and returns a bit for each that is
/// in doubt. Those become the sum over k < `Depth` of `term(batch, row, column, k)`.
template <I64 Depth, class Estimate, class Term>
struct Repair {
  static constexpr I64 kDepth = Depth;
  Estimate estimate;
  Term term;
};

template <I64 Depth, class Estimate, class Term>
RX_DEVICE Repair<Depth, Estimate, Term> makeRepair(Estimate estimate, Term term) {
  return {estimate, term};
}

/// One block's tile.
template <class Config>
class Contraction {
  using Index = typename Config::Index;
  using Values = Vec<float, Config::kWidth>;
  static constexpr int kWidth = Config::kWidth, kThreads = Config::kThreads;
  static constexpr int kVectorsPerRow = Config::kTileColumns / kWidth;
  static constexpr int kStagedVectors = Config::kStagedRows * kVectorsPerRow;
  /// The padding spreads the rows that a wave writes together over the banks.
  static constexpr int kStagedStride = Config::kTileColumns + 4 * Config::Matrix::kRun;
  /// Vectors that a thread finishes together, so that their loads overlap.
  static constexpr int kBatch = lesser(ceilDiv(kStagedVectors, kThreads), 4);
  static_assert(Config::kStagedRows * kStagedStride * 4 <= Config::kLdsBytes);

public:
  /// Blocks that run together take a compact patch of tiles, so that they share operands in L2.
  RX_DEVICE Contraction() {
    constexpr U32 kDown = ceilDiv<Index>(Config::kRows, Config::kTileRows);
    constexpr U32 kAcross = ceilDiv<Index>(Config::kColumns, Config::kTileColumns);
    constexpr U32 kPerDomain = Config::kBatches * kDown * kAcross / arch::kCacheDomains;
    constexpr U32 kBand = lesser(kDown, 16U);
    U32 id = arch::block();
    if (id < kPerDomain * arch::kCacheDomains)
      id = id % arch::kCacheDomains * kPerDomain + id / arch::kCacheDomains;
    batch = Config::kBatches == 1 ? 0 : id / (kDown * kAcross);
    id %= kDown * kAcross;
    U32 top = id / (kBand * kAcross) * kBand, inBand = id % (kBand * kAcross);
    U32 height = kDown % kBand == 0 ? kBand : lesser(kBand, kDown - top);
    firstRow = Index(top + inBand % height) * Config::kTileRows;
    firstColumn = Index(inBand / height) * Config::kTileColumns;
  }

  /// Loads run `kAhead` steps before the products that use them.
  template <class Lhs, class Rhs>
  RX_DEVICE void multiply(Lhs lhs, Rhs rhs) {
    using LhsLoader = TileLoader<Config, Config::kTileRows, Config::kLhsRun>;
    using RhsLoader = TileLoader<Config, Config::kTileColumns, Config::kRhsRun>;
    constexpr int kStages = Config::kStages, kStageSize = LhsLoader::kSize + RhsLoader::kSize;
    constexpr int kAhead = greater(kStages - 1, 1);
    constexpr Index kSteps = ceilDiv<Index>(Config::kDepthChunks, Config::kTileChunks);
    static_assert(kStages * kStageSize * sizeof(Chunk) <= Config::kLdsBytes);

    LhsLoader lhsLoader(batch, firstRow, Config::kRows);
    RhsLoader rhsLoader(batch, firstColumn, Config::kColumns);
    auto stageOf = [&](Index step) RX_LAMBDA {
      return reinterpret_cast<Chunk *>(shared) + U32(step) % kStages * kStageSize;
    };
    auto fetch = [&](Index step) RX_LAMBDA {
      lhsLoader.fetch(lhs, step, stageOf(step));
      rhsLoader.fetch(rhs, step, stageOf(step) + LhsLoader::kSize);
    };
    auto commit = [&](Index step) RX_LAMBDA {
      lhsLoader.commit(stageOf(step));
      rhsLoader.commit(stageOf(step) + LhsLoader::kSize);
      if constexpr (Config::kAsync)
        arch::commitCopies();
    };
    auto accumulate = [&](Index step) RX_LAMBDA {
      product.accumulate(stageOf(step), stageOf(step) + LhsLoader::kSize);
    };

    RX_EACH(int(lesser<Index>(kAhead, kSteps))) {
      fetch(e);
      commit(e);
    }
    Index step = 0;
#pragma unroll 1
    for (; step < kSteps - kAhead; ++step) {
      awaitTiles<kAhead - 1>();
      fetch(step + kAhead);
      arch::pinSchedule();
      accumulate(step);
      arch::pinSchedule();
      if constexpr (kStages == 1)
        arch::barrier();
      commit(step + kAhead);
    }
    awaitTiles<0>();
#pragma unroll 1
    for (; step < kSteps; ++step)
      accumulate(step);
  }

  /// Calls `epilogue(batch, row, vector, values)` for each vector of the tile.
  template <class Check, class Epilogue>
  RX_DEVICE void finish(Check check, Epilogue epilogue) {
    auto *staged = reinterpret_cast<float *>(shared);
#pragma unroll 1
    for (int top = 0; top < Config::kTileRows; top += Config::kStagedRows) {
      arch::barrier();
      product.template stage<Config::kStagedRows, kStagedStride>(top, staged);
      arch::barrier();
#pragma unroll 1
      for (int first = 0; first < kStagedVectors; first += kBatch * kThreads) {
        Vec<Values, kBatch> values;
        Vec<Place, kBatch> places;
        RX_EACH(kBatch) {
          places[e] = locate(top, first + e * kThreads, arch::thread());
          values[e] = load<kWidth>(staged + places[e].staged);
        }
        repair(check, top, first, places, values);
        RX_EACH(kBatch) {
          if (places[e].exists)
            epilogue(batch, places[e].row, places[e].vector, values[e]);
        }
      }
    }
  }

private:
  /// A staged vector. One that is outside the result is placed at a valid element all the same.
  struct Place {
    Index row, vector;
    int staged;
    bool exists;
  };

  template <int Pending>
  RX_DEVICE static void awaitTiles() {
    if constexpr (Config::kAsync)
      arch::awaitCopies<Pending>();
    arch::barrier();
  }

  /// `first` is a multiple of the block's size, so a thread stays in one column.
  RX_DEVICE Place locate(int top, U32 first, U32 thread) const {
    int row = int((first + thread) / kVectorsPerRow);
    int vector = int((kThreads % kVectorsPerRow == 0 ? thread : first + thread) % kVectorsPerRow);
    Place place{firstRow + top + row, firstColumn / kWidth + vector};
    bool isStaged = kStagedVectors % kThreads == 0 || row < Config::kStagedRows;
    bool hasRow = isStaged && (Config::kRows % Config::kTileRows == 0 || place.row < Config::kRows);
    bool hasColumn =
        Config::kColumns % Config::kTileColumns == 0 || place.vector < Config::kColumns / kWidth;
    return {hasRow ? place.row : 0, hasColumn ? place.vector : 0,
            (isStaged ? row * kStagedStride : 0) + vector * kWidth, hasRow && hasColumn};
  }

  template <class... Unused>
  RX_DEVICE void repair(NoRepair /*check*/, const Unused &...) const {}

  /// The whole wave recomputes each doubtful sum, which keeps the rare one from holding up its
  /// block.
  template <I64 Depth, class Estimate, class Term>
  RX_DEVICE void repair(Repair<Depth, Estimate, Term> check, int top, int first,
                        const Vec<Place, kBatch> &places, Vec<Values, kBatch> &values) const {
    U32 doubts = 0, lane = arch::thread() % arch::kWaveSize;
    RX_EACH(kBatch) {
      U32 bits = check.estimate(batch, places[e].row, places[e].vector, values[e]);
      doubts |= places[e].exists ? bits << e * kWidth : 0;
    }
    while (U64 doubting = arch::ballot(doubts != 0)) {
      U32 owner = lowestSetBit(doubting);
      int bit = lowestSetBit(shuffle(doubts, owner));
      Place place = locate(top, first + bit / kWidth * kThreads, arch::thread() - lane + owner);
      float sum = 0;
#pragma unroll 2
      for (Index k = lane; k < Depth; k += arch::kWaveSize)
        sum += check.term(batch, place.row, place.vector * kWidth + bit % kWidth, k);
      sum = combineLanes<1, arch::kWaveSize>(sum, [](float a, float b) RX_LAMBDA { return a + b; });
      RX_EACH(kBatch * kWidth) {
        float &value = values[e / kWidth][e % kWidth];
        value = lane == owner && e == bit ? sum : value;
      }
      doubts &= lane == owner ? doubts - 1 : doubts;
    }
  }

  U8 *shared = lds<Config::kLdsBytes>();
  Index batch, firstRow, firstColumn;
  TileProduct<Config> product;
};

} // namespace rx
