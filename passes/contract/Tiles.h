#pragma once

#include "PatchLayout.h"
#include "rx/Analysis/HiddenSums.h"
#include "rx/IR/MatrixUnit.h"
#include "rx/Support/Target.h"

#include <cstdint>

namespace rx {

/// Which operand, if either, the kernel splits as it loads.
enum class FreshSide : uint8_t { None, Lhs, Rhs };

/// A batched matrix product as the contract skeleton sees it.
struct MatmulShape {
  /// All that decides which tiles fit `op`. `cell` may be empty.
  static MatmulShape of(MatmulOp op, ArrayRef<int64_t> cell);

  int64_t batch = 1, rows = 1, columns = 1, depth = 1;
  /// See `kSpansAttr`.
  Shape spans;
  /// Tiles beyond it multiply nothing.
  Edge edge;
  /// Where sizes range, the least share of the batch, the rows and the columns that a run has.
  std::array<double, 3> leastShares = {1, 1, 1};
  /// Of a packed operand.
  int elementBytes = 4;
  /// Whether such an operand of two bytes is bf16, not fp16.
  bool isBrainFloat = false;
  /// 2 where an operand is a high and a low half.
  int planes = 1;
  /// Whether the columns are overlapping windows.
  bool slides = false;
  /// Instructions per sum, after the main loop.
  int64_t epilogueCost = 8;
  /// What must come from memory and go to it.
  int64_t trafficBytes = 0;
  /// A tile holds whole cells.
  int cellRows = 1, cellColumns = 1;
  /// Added to the estimate of a thread's registers.
  int spareRegisters = 0;

  FreshSide fresh = FreshSide::None;
  /// Of a fresh operand.
  Window window;
  /// Whether boxed tiles win even where they do not pay, so that small tests reach them.
  bool favoursBoxes = false;
  /// Whether the elements of a chunk lie at uneven distances, or a wave's loads skip elements.
  bool gathers = false;
};

/// A block's share of the product, and how its waves divide it.
struct Tiles {
  MatrixUnit unit = MatrixUnit::Wave;
  int rows = 0, columns = 0, wavesDown = 0, wavesAcross = 0;
  /// 16-byte chunks of k in one LDS stage.
  int chunks = 0;
  int stages = 0;
  bool isAsync = false;
  /// Whether a window's taps are unrolled, which makes their offsets constants.
  bool isUnrolled = false;
  /// How many rows of sums pass through LDS at a time, on their way to the epilogue.
  int stagedRows = 0;
  int ldsBytes = 0;
  /// How many blocks should fit one processor.
  int residents = 0;
  /// How many of the spare registers it cannot leave.
  int missingRegisters = 0;
  /// The columns of one instruction of a group.
  int groupColumns = 0;
  /// With a fresh operand, whose waves go down it: the taps in one stage.
  int stageTaps = 1;
  /// For how many instructions along k it is read from LDS at a time.
  int operandBatch = 1;
  PatchLayout patch;
  /// The modelled time of the whole launch.
  double seconds = 0;

  int waves() const { return wavesDown * wavesAcross; }
  int usedRows(const MatmulShape &shape) const { return rows - rows % shape.cellRows; }
  /// In each run.
  int usedColumns(const MatmulShape &shape) const {
    return columns / patch.runs / shape.cellColumns * shape.cellColumns;
  }
  int64_t blocks(const MatmulShape &shape) const;
};

/// Whether lanes that load `distance` elements apart leave out some in a sector.
inline bool skipsElements(int64_t distance) { return distance > 1 && distance < 8; }

/// How many rows an epilogue can interleave as it stores elements of this type.
inline int64_t mostInterleavedRows(Type element) { return bytesOf(element) == 2 ? 8 : 4; }

/// On a matmul: see `MatmulShape::favoursBoxes`.
inline constexpr StringLiteral kBoxesAttr = "rx.boxes";

/// What a launch costs beyond its work, in a replayed graph.
inline constexpr double kLaunchSeconds = 2.5e-6;

/// The tiles that the cost model expects to be fastest. They have no rows if none fit.
Tiles chooseTiles(const Target &target, const MatmulShape &shape);

/// The tiles that those were chosen from, and variants that only timing could prefer.
std::vector<Tiles> listTiles(const Target &target, const MatmulShape &shape);

/// Drops the tiles that are short of more spare registers than others are.
template <class AnyTiles>
void keepRoomiest(std::vector<AnyTiles> &all) {
  int fewest = std::numeric_limits<int>::max();
  for (const AnyTiles &tiles : all)
    fewest = std::min(fewest, tiles.missingRegisters);
  std::erase_if(all, [&](const AnyTiles &tiles) { return tiles.missingRegisters > fewest; });
}

} // namespace rx
