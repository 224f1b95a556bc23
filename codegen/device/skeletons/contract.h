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

/// `estimate(batch, line, vector, sums, doubtful)` multiplies sums by what unscales them, and tells
/// which are in doubt. Those become the sum over k < `Depth` of `term(batch, row, column, k)`.
/// No finite sum is in doubt unless it is below `threshold(batch, line, vector)`, which is a term
/// of its row plus one of its column. `addend(batch, line, vector)` is what the unscaled sums are
/// added to before any other use. As one more term, it can outweigh a doubt.
template <I64 Depth, class Estimate, class Threshold, class Addend, class Term>
struct Repair {
  static constexpr I64 kDepth = Depth;
  Estimate estimate;
  Threshold threshold;
  Addend addend;
  Term term;
};

template <I64 Depth, class... Functors>
RX_DEVICE Repair<Depth, Functors...> makeRepair(Functors... functors) {
  return {functors...};
}

/// Configures the reduce skeleton for one cell of a contraction.
template <class Config>
struct Cell {
  using Index = typename Config::Index;
  static constexpr Index kColumns = Config::kCellRows * Config::kCellColumns;
  static constexpr int kWidth = Config::kWidth, kColumnLanes = Config::kCellLanes;
  static constexpr int kRowLanes = Config::kThreads / kColumnLanes, kKeep = Config::kCellKeep;
  static constexpr bool kAcrossRows = false;
};

/// One block's tile. `Product` multiplies, and holds the sums until they are staged.
/// Blocks go down `Band` rows of tiles before they move across.
template <class Config, class Product, U32 Band = 16>
class Contraction {
  using Index = typename Config::Index;
  using Values = Vec<float, Config::kWidth>;
  static constexpr int kWidth = Config::kWidth, kThreads = Config::kThreads;
  /// Vectors run along a line: one row, or a few whose elements alternate in memory.
  static constexpr int kLineRows = Config::kInterleave;
  static constexpr int kLineVectors = Config::kTileColumns * kLineRows / kWidth;
  static constexpr int kStagedLines = Config::kStagedRows / kLineRows;
  /// Neighbouring threads take the same vector of this many lines.
  static constexpr int kStoredRun = Config::kStoredRun, kRunVectors = kStoredRun * kLineVectors;
  static constexpr int kStagedVectors = kStagedLines * kLineVectors;
  /// The padding spreads the rows that a wave writes together over the banks.
  static constexpr int kStagedStride = Config::kTileColumns + 4 * Product::kRun;
  /// Vectors that a thread finishes together, so that their loads overlap.
  static constexpr int kBatch = lesser(ceilDiv(kStagedVectors, kThreads), Config::kBatch);
  /// How many of them share a line, and so the work that depends on it alone. Narrow vectors make
  /// up for their width in this way, as long as the lanes of a store still fill a cache line.
  static constexpr int kAlong = [] {
    int along = kStoredRun == 1 ? ceilDiv(4, kWidth) : 1;
    while (along > 1 && (kBatch % along != 0 || kLineVectors % (32 * along) != 0))
      along /= 2;
    return along;
  }();
  static constexpr int kStagedSize = Config::kStagedRows * kStagedStride,
                       kWaves = kThreads / arch::kWaveSize;
  /// The epilogue uses no sum beyond the edge, a linear bound on its row and column.
  static constexpr bool kHasEdge = Config::kEdgePerRow != 0;
  static_assert((kStagedSize + 2 * kWaves) * 4 <= Config::kLdsBytes);

public:
  /// The columns are rows of images, and a tile takes a run from each of a few neighbouring ones.
  /// Usually there is just one such row.
  static constexpr Index kRowLength =
      Config::kRowLength != 0 ? Config::kRowLength : Config::kColumns;
  static constexpr int kRuns = Config::kRuns, kRunColumns = Config::kTileColumns / kRuns;
  /// A tile, and each of its runs, covers whole cells.
  static constexpr int kUsedRows = Config::kTileRows / Config::kCellRows * Config::kCellRows;
  static constexpr int kUsedColumns = kRunColumns / Config::kCellColumns * Config::kCellColumns;
  static constexpr bool kRaggedRows = Config::kRowsRange ||
                                      Config::kRows % Config::kTileRows != 0 ||
                                      kUsedRows != Config::kTileRows;
  static constexpr bool kRaggedColumns = (Config::kColumnsRange && Config::kRowLength == 0) ||
                                         kRowLength % kRunColumns != 0 ||
                                         kUsedColumns != kRunColumns;

  /// Blocks that run together take a compact patch of tiles, so that they share operands in L2.
  /// The extents are `Config`'s, or less if they range.
  RX_DEVICE Contraction(Index batches, Index rows, Index columns) : rows(rows), columns(columns) {
    constexpr bool kHasImages = Config::kRowLength != 0;
    constexpr U32 kInImage = ceilDiv(Config::kImageRows, kRuns);
    const Index rowLength = kHasImages ? kRowLength : columns;
    const U32 down = ceilDiv<Index>(rows, kUsedRows),
              inRow = ceilDiv<Index>(rowLength, kUsedColumns);
    const U32 wide =
        kHasImages ? columns / kRowLength / Config::kImageRows * kInImage * inRow : inRow;
    const U32 perDomain = batches * down * wide / arch::kCacheDomains, band = lesser(down, Band);
    U32 id = arch::block();
    // Hidden tiles lie together, and would leave whole domains idle.
    if (!kHasEdge && id < perDomain * arch::kCacheDomains)
      id = id % arch::kCacheDomains * perDomain + id / arch::kCacheDomains;
    batch = Config::kBatches == 1 ? 0 : id / (down * wide);
    id %= down * wide;
    U32 top = id / (band * wide) * band, inBand = id % (band * wide);
    U32 height = down % band == 0 ? band : lesser(band, down - top);
    firstRow = Index(top + inBand % height) * kUsedRows;

    U32 across = inBand / height, strip = wide == inRow ? 0 : across / inRow;
    Index left = Index(across - strip * inRow) * kUsedColumns;
    int imageRow = int(strip % kInImage) * kRuns;
    firstColumn = (Index(strip / kInImage) * Config::kImageRows + imageRow) * kRowLength + left;
    if constexpr (kRaggedColumns)
      runLength = int(lesser<Index>(rowLength - left, kUsedColumns));
    if constexpr (Config::kImageRows % kRuns != 0)
      runs = lesser(Config::kImageRows - imageRow, kRuns);
  }

  /// One of the tile's pieces of `Size / Parts` columns: where it is in the result and in the tile.
  struct Piece {
    Index index;
    int column;
    bool exists;
  };

  /// A piece that is outside the result repeats the nearest that is inside.
  template <int Size, int Parts = 1>
  RX_DEVICE Piece pieceAt(U32 number) const {
    constexpr U32 kPerRun = kRunColumns * Parts / Size;
    int run = kRuns == 1 ? 0 : int(number / kPerRun), inRun = int(number - run * kPerRun);
    int count = runLength * Parts / Size;
    bool exists = run < runs && inRun < count;
    run = lesser(run, runs - 1);
    inRun = lesser(inRun, count - 1);
    return {(firstColumn + run * kRowLength) * Parts / Size + inRun,
            run * kRunColumns + inRun * Size / Parts, exists};
  }

  template <class... Operands>
  RX_DEVICE void multiply(Operands... operands) {
    if (!isHidden())
      product.multiply(*this, operands...);
  }

  /// Calls `epilogue(batch, line, vector, sums)` for each vector of the tile.
  template <class Check, class Epilogue>
  RX_DEVICE void finish(Check check, Epilogue epilogue) {
    forEachBand(check, [&](int top) RX_LAMBDA {
      int lines = linesOf(top);
#pragma unroll 1
      for (int first = 0; first < ceilDiv(lines, kStoredRun) * kRunVectors / kAlong;
           first += kBatch / kAlong * kThreads)
        RX_EACH(kBatch) {
          Place place =
              locate<kAlong>(top, lines, first + e / kAlong * kThreads, arch::thread(), e % kAlong);
          epilogue(batch, place.line, place.vector,
                   unscaled(check, place.line, place.vector, read(place)));
        }
    });
  }

  /// Runs each cell as a row of the reduce skeleton. Calls
  /// `epilogue(batch, cellRow, cellColumn, row, read)`, where `read(vector)` gives its sums.
  template <class Check, class Epilogue>
  RX_DEVICE void finishCells(Check check, Epilogue epilogue) {
    using Cell = rx::Cell<Config>;
    constexpr int kCellRows = Config::kCellRows, kCellColumns = Config::kCellColumns;
    constexpr int kDown = Config::kStagedRows / kCellRows,
                  kAcross = kRuns * (kUsedColumns / kCellColumns);
    // The block's threads form a grid of cells, so that each stays in one column for long.
    constexpr int kStepAcross = lesser(kAcross, Cell::kRowLanes);
    constexpr int kStepDown = Cell::kRowLanes / kStepAcross;
    int slot = Row<Cell>::slotInBlock();
    forEachBand(check, [&](int top) RX_LAMBDA {
      // A thread with no cell of its own repeats the last one, so that nothing branches.
      Index firstCellRow = (firstRow + top) / kCellRows;
      int high = kDown, wide = kRuns == 1 ? runLength / kCellColumns : kAcross;
      if constexpr (kRaggedRows)
        high = int(lesser<Index>(rows / kCellRows - firstCellRow, high));
      // Short cells go several at a time, so that their loads overlap.
      constexpr int kTogether = lesser<int>(ceilDiv<int>(16 * Cell::kColumnLanes, Cell::kColumns),
                                            lesser(ceilDiv(kDown, kStepDown), 8));
#pragma unroll 1
      for (int left = 0; left < wide; left += kStepAcross) {
        Piece across = pieceAt<kCellColumns>(left + slot % kStepAcross);
#pragma unroll 1
        for (int above = 0; above < high; above += kTogether * kStepDown)
          RX_EACH(kTogether) {
            int down = lesser(above + e * kStepDown + slot / kStepAcross, high - 1);
            const float *cell = staged() + down * kCellRows * kStagedStride + across.column;
            auto read = [&](Index vector) RX_LAMBDA {
              U32 element = U32(vector) * Cell::kWidth;
              U32 row = kCellRows == 1 ? 0 : element / kCellColumns,
                  column = element - row * kCellColumns;
              return unscaled(check, (firstCellRow + down) * kCellRows + Index(row),
                              across.index * (kCellColumns / kWidth) + Index(column / kWidth),
                              load<kWidth>(cell + row * kStagedStride + column));
            };
            epilogue(batch, firstCellRow + down, across.index, Row<Cell>(0, true), read);
          }
      }
    });
  }

  U8 *shared = lds<Config::kLdsBytes>();
  Index rows, columns, batch, firstRow, firstColumn;

private:
  /// A staged vector. One that is outside the result repeats the nearest that is inside.
  struct Place {
    Index line, vector;
    int staged;
    bool exists;
  };

  /// Whether the whole tile is beyond the edge. Its sums then stay zero.
  RX_DEVICE bool isHidden() const {
    constexpr I64 kPerRow = Config::kEdgePerRow, kPerColumn = Config::kEdgePerColumn;
    I64 row = firstRow + (kPerRow > 0 ? kUsedRows - 1 : 0),
        column = firstColumn + (kPerColumn > 0 ? (kRuns - 1) * kRowLength + kUsedColumns - 1 : 0);
    return kHasEdge && kPerRow * row + kPerColumn * column + Config::kEdgeOffset < 0;
  }

  RX_DEVICE float *staged() const { return reinterpret_cast<float *>(shared); }

  /// Brings as many rows of sums to LDS as fit, and calls `visit` with the first of them.
  template <class Check, class Visit>
  RX_DEVICE void forEachBand(Check check, Visit visit) {
    auto *summaries = reinterpret_cast<Summary *>(staged() + kStagedSize);
    Summary summary{};
    if constexpr (Check::kDepth > 0)
      summary = summarize(check);
#pragma unroll 1
    for (int top = 0; top < Config::kTileRows; top += Config::kStagedRows) {
      arch::barrier();
      if (Check::kDepth > 0 && top == 0 && arch::thread() % arch::kWaveSize == 0)
        store(&summaries[arch::thread() / arch::kWaveSize].least, bitCast<Vec<U32, 2>>(summary));
      product.template stage<Config::kStagedRows, kStagedStride>(top, staged());
      arch::barrier();
      if constexpr (Check::kDepth > 0) {
        if (top == 0)
          isSuspect = !isHidden() &&
                      suspects(bitCast<Vec<Summary, kWaves>>(load<2 * kWaves>(&summaries->least)));
        if (RX_RARELY(isSuspect)) {
          repair(top, check);
          arch::barrier();
        }
      }
      visit(top);
    }
  }

  /// What a wave knows of whether its tile needs repair.
  struct Summary {
    /// Of its sums' magnitudes, and of its share of the thresholds, as `orderOf` has them.
    U32 least, threshold;
  };

  /// Orders as magnitudes do, with NaN last.
  RX_DEVICE static U32 orderOf(float value) { return bitCast<U32>(value) << 1; }
  static constexpr U32 kInfinite = 0xff000000;

  /// The first line and the first vector of each line have every row's and column's term.
  template <class Check>
  RX_DEVICE Summary summarize(Check check) const {
    constexpr int kLines = kUsedRows / kLineRows;
    Summary mine{~0U, 0};
    auto include = [&](U32 line, U32 vector) RX_LAMBDA {
      Values limits =
          check.threshold(batch, lesser(firstRow / kLineRows + Index(line), rows / kLineRows - 1),
                          pieceAt<kWidth, kLineRows>(vector).index);
      RX_EACH(kWidth) mine.threshold = greater(mine.threshold, orderOf(2 * limits[e]));
    };
    // Narrow vectors take several to reach every interleaved row.
    constexpr int kLeading = ceilDiv(kLineRows, kWidth);
    RX_EACH(ceilDiv(kLines * kLeading, kThreads)) {
      U32 i = (arch::thread() + e * kThreads) % (kLines * kLeading);
      include(i / kLeading, i % kLeading);
    }
    RX_EACH(ceilDiv(kLineVectors, kThreads))
    include(0, (arch::thread() + e * kThreads) % kLineVectors);
    if constexpr (Product::kScales)
      mine.threshold = greater(mine.threshold, orderOf(product.doubtBelow));

    U32 greatest = 0;
    product.forEachSum([&](float sum) RX_LAMBDA {
      mine.least = lesser(mine.least, orderOf(sum));
      greatest = greater(greatest, orderOf(sum));
    });
    if (greatest >= kInfinite)
      mine = {0, kInfinite};
    if (arch::ballot(mine.threshold != 0) != 0)
      mine.threshold = combineLanes<1, arch::kWaveSize>(
          mine.threshold, [](U32 a, U32 b) RX_LAMBDA { return greater(a, b); });
    mine.least = combineLanes<1, arch::kWaveSize>(
        mine.least, [](U32 a, U32 b) RX_LAMBDA { return lesser(a, b); });
    return mine;
  }

  RX_DEVICE static bool suspects(const Vec<Summary, kWaves> &waves) {
    Summary all{~0U, 0};
    RX_EACH(kWaves)
    all = {lesser(all.least, waves[e].least), greater(all.threshold, waves[e].threshold)};
    return all.least < all.threshold;
  }

  RX_DEVICE int linesOf(int top) const {
    return kRaggedRows ? int(lesser<Index>((rows - firstRow - top) / kLineRows, kStagedLines))
                       : kStagedLines;
  }

  /// Unscales the staged sums in place, and recomputes those in doubt.
  template <class Check>
  RX_DEVICE void repair(int top, Check check) {
    int lines = linesOf(top);
#pragma unroll 1
    for (int first = 0; first < lines * kLineVectors; first += kThreads) {
      U32 lane = arch::thread() % arch::kWaveSize;
      // Doubts come in rows or in columns. Along diagonals, all waves get a share of either.
      auto placeOf = [&](U32 lane) RX_LAMBDA {
        U32 wave = (arch::thread() / arch::kWaveSize + lane) % kWaves;
        return locate(top, lines, first, wave * arch::kWaveSize + lane);
      };
      Place place = placeOf(lane);
      Values scaled = place.exists ? read(place) : Values{}, sums = scaled;
      Vec<bool, kWidth> doubtful;
      check.estimate(batch, place.line, place.vector, sums, doubtful);
      Values limits = check.threshold(batch, place.line, place.vector),
             addends = check.addend(batch, place.line, place.vector),
             factors = unscales(check, place.line, place.vector);
      bool doubts = false;
      RX_EACH(kWidth) {
        if constexpr (Product::kScales) {
          doubtful[e] |= abs(scaled[e]) < product.doubtBelow;
          limits[e] += product.doubtBelow;
          sums[e] *= product.unscale;
        }
        // The addition is fp32's at every precision, so an addend is held to fp32's bound.
        constexpr float kStricter = Config::kPlanes == 2 ? 1 : 0x1p10f;
        doubtful[e] &= orderOf(scaled[e]) >= kInfinite ||
                       !(abs(limits[e] * factors[e]) * kStricter < abs(addends[e]));
        doubts |= place.exists && doubtful[e];
      }
      for (U64 doubting = arch::ballot(doubts); doubting != 0; doubting &= doubting - 1) {
        U32 owner = lowestSetBit(doubting);
        Values exact = recompute(check, placeOf(owner));
        RX_EACH(kWidth) sums[e] = lane == owner && doubtful[e] ? exact[e] : sums[e];
      }
      if (place.exists)
        RX_EACH(kWidth)
      storeOne(staged() + place.staged + e % kLineRows * kStagedStride + e / kLineRows, sums[e]);
    }
  }

  template <class Check>
  RX_DEVICE Values unscales(Check check, Index line, Index vector) const {
    Values factors;
    RX_EACH(kWidth) factors[e] = 1;
    if constexpr (Product::kScales)
      RX_EACH(kWidth) factors[e] = product.unscale;
    Vec<bool, kWidth> unused;
    check.estimate(batch, line, vector, factors, unused);
    return factors;
  }

  template <class Check>
  RX_DEVICE Values unscaled(Check check, Index line, Index vector, Values sums) const {
    if constexpr (Check::kDepth > 0) {
      Values factors = unscales(check, line, vector);
      RX_EACH(kWidth) sums[e] *= isSuspect ? 1 : factors[e];
    }
    return sums;
  }

  /// A thread's vector in one of `Parts` of a line. `first` is a multiple of the block's size, so
  /// a thread usually stays in the same columns.
  template <int Parts = 1>
  RX_DEVICE Place locate(int top, int lines, U32 first, U32 thread, U32 part = 0) const {
    constexpr U32 kLanes = kRunVectors / Parts;
    int line = int((first + thread) / kLanes * kStoredRun + thread % kStoredRun);
    Piece piece = pieceAt<kWidth, kLineRows>(
        (kThreads % kLanes == 0 ? thread : first + thread) % kLanes / kStoredRun + part * kLanes);
    bool exists = line < lines && piece.exists;
    if constexpr (kRaggedRows || kStagedVectors % (kBatch * kThreads) != 0)
      line = lesser(line, lines - 1);
    int row = line * kLineRows + int(U32(piece.index) * kWidth % kLineRows);
    return {(firstRow + top) / kLineRows + line, piece.index, row * kStagedStride + piece.column,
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
  /// How much of the tile is inside the result.
  int runs = kRuns, runLength = kUsedColumns;
  /// Whether some sum of the tile may be in doubt. If so, `repair` has unscaled what is staged.
  bool isSuspect = false;
};

} // namespace rx
