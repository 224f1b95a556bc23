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

/// `estimate(batch, row, vector, sums)` unscales sums in place and tells whether any is in
/// doubt. Then each becomes the sum over k < `Depth` of `term(batch, row, column, k)`.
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
  /// A tile covers whole cells.
  static constexpr int kUsedRows = Config::kTileRows / Config::kCellRows * Config::kCellRows;
  static constexpr int kUsedColumns =
      Config::kTileColumns / Config::kCellColumns * Config::kCellColumns;
  static constexpr int kVectorsPerRow = Config::kTileColumns / kWidth;
  static constexpr int kStagedVectors = Config::kStagedRows * kVectorsPerRow;
  /// The padding spreads the rows that a wave writes together over the banks.
  static constexpr int kStagedStride = Config::kTileColumns + 4 * Product::kRun;
  /// Vectors that a thread finishes together, so that their loads overlap.
  static constexpr int kBatch = lesser(ceilDiv(kStagedVectors, kThreads), Config::kBatch);
  static_assert(Config::kStagedRows * kStagedStride * 4 <= Config::kLdsBytes);

public:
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

  template <class Lhs, class Rhs>
  RX_DEVICE void multiply(Lhs lhs, Rhs rhs) {
    product.multiply(*this, lhs, rhs);
  }

  /// Calls `epilogue(batch, row, vector, sums)` for each vector of the tile.
  template <class Check, class Epilogue>
  RX_DEVICE void finish(Check check, Epilogue epilogue) {
    forEachBand([&](int top) RX_LAMBDA {
      forEachVector<false>(top, check, [&](const Place &place, const Values &sums) RX_LAMBDA {
        epilogue(batch, place.row, place.vector, sums);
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
    Index row, vector;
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
    int end = kStagedVectors;
    if constexpr (kRaggedRows)
      end =
          int(lesser<Index>(Config::kRows - firstRow - top, Config::kStagedRows)) * kVectorsPerRow;
#pragma unroll 1
    for (int first = 0; first < end; first += kBatch * kThreads) {
      U32 doubts = 0;
      RX_EACH(kBatch) {
        Place place = locate(top, first + e * kThreads, arch::thread());
        bool isMine = !InPlace || place.exists;
        Values sums = isMine ? load<kWidth>(staged() + place.staged) : Values{};
        bool isDoubtful = false;
        if constexpr (Check::kDepth > 0)
          isDoubtful = check.estimate(batch, place.row, place.vector, sums);
        doubts |= U32(isMine && isDoubtful) << e;
        if (!InPlace || (isMine && !isDoubtful))
          visit(place, sums);
      }
      if constexpr (Check::kDepth > 0)
        repair(check, top, first, doubts, visit);
    }
  }

  /// `first` is a multiple of the block's size, so a thread usually stays in one column.
  RX_DEVICE Place locate(int top, U32 first, U32 thread) const {
    int row = int((first + thread) / kVectorsPerRow), lastRow = Config::kStagedRows - 1;
    int vector = int((kThreads % kVectorsPerRow == 0 ? thread : first + thread) % kVectorsPerRow);
    int lastVector = kVectorsPerRow - 1;
    if constexpr (kRaggedRows)
      lastRow = int(lesser<Index>(Config::kRows - 1 - firstRow - top, lastRow));
    if constexpr (kRaggedColumns)
      lastVector = int(lesser<Index>((Config::kColumns - firstColumn) / kWidth - 1, lastVector));
    bool exists = row <= lastRow && vector <= lastVector;
    if constexpr (kRaggedRows || kStagedVectors % (kBatch * kThreads) != 0)
      row = lesser(row, lastRow);
    vector = lesser(vector, lastVector);
    return {firstRow + top + row, firstColumn / kWidth + vector,
            row * kStagedStride + vector * kWidth, exists};
  }

  /// The whole wave recomputes each doubtful vector, which keeps the rare one from holding up its
  /// block.
  template <class Check, class Visit>
  RX_DEVICE void repair(Check check, int top, int first, U32 doubts, Visit visit) const {
    U32 lane = arch::thread() % arch::kWaveSize;
    while (U64 doubting = arch::ballot(doubts != 0)) {
      U32 owner = lowestSetBit(doubting);
      int which = lowestSetBit(shuffle(doubts, owner));
      Place place = locate(top, first + which * kThreads, arch::thread() - lane + owner);
      Values sums{};
#pragma unroll 1
      for (Index k = lane; k < Check::kDepth; k += arch::kWaveSize)
        RX_EACH(kWidth) sums[e] += check.term(batch, place.row, place.vector * kWidth + e, k);
      auto add = [](float a, float b) RX_LAMBDA { return a + b; };
      RX_EACH(kWidth) sums[e] = combineLanes<1, arch::kWaveSize>(sums[e], add);
      if (lane == owner) {
        visit(place, sums);
        doubts &= doubts - 1;
      }
    }
  }

  Product product;
};

} // namespace rx
