// Tiled matrix products: GEMM and implicit convolution. Operand functors deliver 16-byte chunks
// along k, and the sums pass through LDS so that the epilogue stores whole vectors, whatever the
// matrix instruction's lane layout.
#pragma once

#include "skeletons/reduce.h"

namespace rx {

/// For a product that needs no second look.
struct NoRepair {
  static constexpr I64 kDepth = 0;
};

/// `estimate(batch, line, vector, sums, doubtful)` unscales sums in place and tells which are in
/// doubt. Those become the sum over k < `Depth` of `term(batch, row, column, k)`.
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

/// Brings a small buffer into the cache, so that the epilogue need not wait for memory.
template <U32 Bytes>
RX_DEVICE U32 touch(const void *buffer) {
  return prefetch(static_cast<const U8 *>(buffer) + lesser(arch::thread() * 64, Bytes - 1));
}

/// Configures the reduce skeleton for one cell of a contraction.
template <class Config>
struct Cell {
  using Index = typename Config::Index;
  static constexpr Index kColumns = Config::kCellRows * Config::kCellColumns;
  static constexpr int kWidth = Config::kCellWidth, kColumnLanes = Config::kCellLanes;
  static constexpr int kRowLanes = Config::kThreads / kColumnLanes, kKeep = Config::kCellKeep;
  static constexpr bool kAcrossRows = false;
};

/// One block's tile. `Product` multiplies, and holds the sums until they are staged.
template <class Config, class Product>
class Contraction {
  using Index = typename Config::Index;
  using Values = Vec<float, Config::kWidth>;
  static constexpr int kWidth = Config::kWidth, kThreads = Config::kThreads;
  /// Vectors run along a line: one row, or a few whose elements alternate in memory.
  static constexpr int kLineRows = Config::kInterleave;
  static constexpr int kLineVectors = Config::kTileColumns * kLineRows / kWidth;
  static constexpr int kStagedLines = Config::kStagedRows / kLineRows;
  static constexpr int kStagedVectors = kStagedLines * kLineVectors;
  /// The padding spreads the rows that a wave writes together over the banks.
  static constexpr int kStagedStride = Config::kTileColumns + 4 * Product::kRun;
  /// Vectors that a thread finishes together, so that their loads overlap.
  static constexpr int kBatch = lesser(ceilDiv(kStagedVectors, kThreads), Config::kBatch);
  static_assert(Config::kStagedRows * kStagedStride * 4 <= Config::kLdsBytes);

public:
  /// A tile covers whole cells.
  static constexpr int kUsedRows = Config::kTileRows / Config::kCellRows * Config::kCellRows;
  static constexpr int kUsedColumns =
      Config::kTileColumns / Config::kCellColumns * Config::kCellColumns;
  static constexpr bool kRaggedRows =
      Config::kRows % Config::kTileRows != 0 || kUsedRows != Config::kTileRows;
  static constexpr bool kRaggedColumns =
      Config::kColumns % Config::kTileColumns != 0 || kUsedColumns != Config::kTileColumns;

  /// Blocks that run together take a compact patch of tiles, so that they share operands in L2.
  RX_DEVICE Contraction() {
    constexpr U32 kDown = ceilDiv<Index>(Config::kRows, kUsedRows);
    constexpr U32 kAcross = ceilDiv<Index>(Config::kColumns, kUsedColumns);
    constexpr U32 kPerDomain = Config::kBatches * kDown * kAcross / arch::kCacheDomains;
    constexpr U32 kBand = lesser(kDown, 16U);
    U32 id = arch::block();
    if (id < kPerDomain * arch::kCacheDomains)
      id = id % arch::kCacheDomains * kPerDomain + id / arch::kCacheDomains;
    batch = Config::kBatches == 1 ? 0 : id / (kDown * kAcross);
    id %= kDown * kAcross;
    U32 top = id / (kBand * kAcross) * kBand, inBand = id % (kBand * kAcross);
    U32 height = kDown % kBand == 0 ? kBand : lesser(kBand, kDown - top);
    firstRow = Index(top + inBand % height) * kUsedRows;
    firstColumn = Index(inBand / height) * kUsedColumns;
  }

  template <class... Operands>
  RX_DEVICE void multiply(Operands... operands) {
    product.multiply(*this, operands...);
  }

  /// Calls `epilogue(batch, line, vector, sums)` for each vector of the tile.
  template <class Check, class Epilogue>
  RX_DEVICE void finish(Check check, Epilogue epilogue) {
    forEachBand([&](int top) RX_LAMBDA {
      forEachVector<false>(top, check, [&](const Place &place, const Values &sums) RX_LAMBDA {
        epilogue(batch, place.line, place.vector, sums);
      });
    });
  }

  /// Runs each cell as a row of the reduce skeleton. Calls
  /// `epilogue(batch, cellRow, cellColumn, row, read)`, where `read(vector)` gives its sums.
  template <class Check, class Epilogue>
  RX_DEVICE void finishCells(Check check, Epilogue epilogue) {
    using Cell = rx::Cell<Config>;
    constexpr int kCellRows = Config::kCellRows, kCellColumns = Config::kCellColumns;
    constexpr int kDown = Config::kStagedRows / kCellRows, kAcross = kUsedColumns / kCellColumns;
    // The block's threads form a grid of cells, so that each stays in one column for long.
    constexpr int kStepAcross = lesser(kAcross, Cell::kRowLanes);
    constexpr int kStepDown = Cell::kRowLanes / kStepAcross;
    int slot = Row<Cell>::slotInBlock();
    forEachBand([&](int top) RX_LAMBDA {
      if constexpr (Check::kDepth > 0) {
        forEachVector<true>(top, check, [&](const Place &place, const Values &sums) RX_LAMBDA {
          store(staged() + place.staged, sums);
        });
        arch::barrier();
      }
      // A thread with no cell of its own repeats the last one, so that nothing branches.
      Index firstCellRow = (firstRow + top) / kCellRows,
            firstCellColumn = firstColumn / kCellColumns;
      int rows = kDown, columns = kAcross;
      if constexpr (kRaggedRows)
        rows = int(lesser<Index>(Config::kRows / kCellRows - firstCellRow, rows));
      if constexpr (kRaggedColumns)
        columns = int(lesser<Index>(Config::kColumns / kCellColumns - firstCellColumn, columns));
      // Short cells go several at a time, so that their loads overlap.
      constexpr int kTogether = lesser<int>(ceilDiv<int>(16 * Cell::kColumnLanes, Cell::kColumns),
                                            lesser(ceilDiv(kDown, kStepDown), 8));
#pragma unroll 1
      for (int left = 0; left < columns; left += kStepAcross) {
        int across = lesser(left + slot % kStepAcross, columns - 1);
#pragma unroll 1
        for (int above = 0; above < rows; above += kTogether * kStepDown)
          RX_EACH(kTogether) {
            int down = lesser(above + e * kStepDown + slot / kStepAcross, rows - 1);
            const float *cell = staged() + down * kCellRows * kStagedStride + across * kCellColumns;
            auto read = [&](Index vector) RX_LAMBDA {
              U32 element = U32(vector) * Cell::kWidth;
              return load<Cell::kWidth>(cell + element / kCellColumns * kStagedStride +
                                        element % kCellColumns);
            };
            epilogue(batch, firstCellRow + down, firstCellColumn + across, Row<Cell>(0, true),
                     read);
          }
      }
    });
  }

  U8 *shared = lds<Config::kLdsBytes>();
  Index batch, firstRow, firstColumn;

private:
  /// A staged vector. One that is outside the result repeats the nearest that is inside.
  struct Place {
    Index line, vector;
    int staged;
    bool exists;
  };

  RX_DEVICE float *staged() const { return reinterpret_cast<float *>(shared); }

  /// Brings as many rows of sums to LDS as fit, and calls `visit` with the first of them.
  template <class Visit>
  RX_DEVICE void forEachBand(Visit visit) {
#pragma unroll 1
    for (int top = 0; top < Config::kTileRows; top += Config::kStagedRows) {
      arch::barrier();
      product.template stage<Config::kStagedRows, kStagedStride>(top, staged());
      arch::barrier();
      visit(top);
    }
  }

  /// Visits each staged vector with its estimate, and again with its exact value if that is in
  /// doubt. So the usual path has no branch, and a batch's loads are in flight together. A visit
  /// that writes `InPlace` is made only once.
  template <bool InPlace, class Check, class Visit>
  RX_DEVICE void forEachVector(int top, Check check, Visit visit) {
    int lines = kStagedLines;
    if constexpr (kRaggedRows)
      lines = int(lesser<Index>((Config::kRows - firstRow - top) / kLineRows, lines));
#pragma unroll 1
    for (int first = 0; first < lines * kLineVectors; first += kBatch * kThreads) {
      U32 doubts = 0;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        Place place = locate(top, lines, first + i * kThreads, arch::thread());
        bool isMine = !InPlace || place.exists, isDoubtful = false;
        Values sums = isMine ? read(place) : Values{};
        if constexpr (Check::kDepth > 0) {
          Vec<bool, kWidth> doubtful = estimate(check, place, sums);
          RX_EACH(kWidth) isDoubtful |= doubtful[e];
        }
        doubts |= U32(isMine && isDoubtful) << i;
        if (!InPlace || (isMine && !isDoubtful))
          visit(place, sums);
      }
      if constexpr (Check::kDepth > 0)
        while (U64 doubting = arch::ballot(doubts != 0)) {
          U32 lane = arch::thread() % arch::kWaveSize, owner = lowestSetBit(doubting);
          int i = lowestSetBit(shuffle(doubts, owner));
          Place place = locate(top, lines, first + i * kThreads, arch::thread() - lane + owner);
          Values exact = recompute(check, place);
          if (lane == owner) {
            Values sums = read(place);
            Vec<bool, kWidth> doubtful = estimate(check, place, sums);
            RX_EACH(kWidth) sums[e] = doubtful[e] ? exact[e] : sums[e];
            visit(place, sums);
            doubts &= doubts - 1;
          }
        }
    }
  }

  /// Unscales `sums`, and tells which are in doubt.
  template <class Check>
  RX_DEVICE Vec<bool, kWidth> estimate(Check check, const Place &place, Values &sums) const {
    Values scaled = sums;
    Vec<bool, kWidth> doubtful;
    check.estimate(batch, place.line, place.vector, sums, doubtful);
    if constexpr (Product::kScales)
      RX_EACH(kWidth) {
        doubtful[e] |= abs(scaled[e]) < product.doubtBelow;
        sums[e] *= product.unscale;
      }
    return doubtful;
  }

  /// `first` is a multiple of the block's size, so a thread usually stays in one column.
  RX_DEVICE Place locate(int top, int lines, U32 first, U32 thread) const {
    int line = int((first + thread) / kLineVectors), vectors = kLineVectors;
    int vector = int((kThreads % kLineVectors == 0 ? thread : first + thread) % kLineVectors);
    if constexpr (kRaggedColumns)
      vectors = int(lesser<Index>((Config::kColumns - firstColumn) * kLineRows / kWidth, vectors));
    bool exists = line < lines && vector < vectors;
    if constexpr (kRaggedRows || kStagedVectors % (kBatch * kThreads) != 0)
      line = lesser(line, lines - 1);
    vector = lesser(vector, vectors - 1);
    U32 element = vector * kWidth;
    return {(firstRow + top) / kLineRows + line, firstColumn * kLineRows / kWidth + vector,
            int((line * kLineRows + element % kLineRows) * kStagedStride + element / kLineRows),
            exists};
  }

  RX_DEVICE Values read(const Place &place) const {
    constexpr int kRows = lesser(kLineRows, kWidth);
    Values sums;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      auto run = load<kWidth / kRows>(staged() + place.staged + row * kStagedStride);
      RX_EACH(kWidth / kRows) sums[e * kRows + row] = run[e];
    }
    return sums;
  }

  /// The whole wave shares the work, which keeps a rare doubt from holding up its block.
  template <class Check>
  RX_DEVICE Values recompute(Check check, const Place &place) const {
    Values sums{};
#pragma unroll 1
    for (Index k = Index(arch::thread() % arch::kWaveSize); k < Check::kDepth; k += arch::kWaveSize)
      RX_EACH(kWidth) {
        Index element = place.vector * kWidth + e;
        sums[e] +=
            check.term(batch, place.line * kLineRows + element % kLineRows, element / kLineRows, k);
      }
    auto add = [](float a, float b) RX_LAMBDA { return a + b; };
    RX_EACH(kWidth) sums[e] = combineLanes<1, arch::kWaveSize>(sums[e], add);
    return sums;
  }

  Product product;
};

} // namespace rx
