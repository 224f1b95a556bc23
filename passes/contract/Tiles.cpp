#include "TileModel.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <limits>

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// The most floats by which the skeleton pads a row of sums in LDS.
constexpr int kStagingPadding = 8;
/// What a step of the main loop adds: a barrier, and addresses.
constexpr double kStepSeconds = 0.02e-6;
constexpr int kMaxResidents = 6;
/// The deepest filters that the window skeleton keeps in LDS, in chunks.
constexpr int kMaxWindowChunks = 64;

int64_t chunksOf(const MatmulShape &shape) {
  return divideCeilSigned(shape.depth * shape.elementBytes, 16);
}

/// The share of the target's rate that the main loop reaches.
double efficiency(const MatmulShape &shape, const Tiles &tiles) {
  double waveRows = 1.0 * tiles.rows / tiles.wavesDown;
  double waveColumns = 1.0 * tiles.columns / tiles.wavesAcross;
  switch (tiles.unit) {
  case MatrixUnit::Group:
    return 1.5 / (0.82 + 45 / waveColumns);
  case MatrixUnit::Window:
    return 1 / (0.75 + 8 / waveRows);
  case MatrixUnit::Wave:
    break;
  }
  // A small wave tile reads LDS more often per product, and fp32 windows are gathered one by one.
  double gather = shape.slides && shape.elementBytes == 4 ? 24.0 / tiles.rows : 0;
  return 1 / (0.85 + (shape.planes == 2 ? 8 : 16) * (1 / waveRows + 1 / waveColumns) + gather);
}

double modelSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  auto steps = static_cast<double>(divideCeilSigned(chunksOf(shape), tiles.chunks));
  double depth = steps * tiles.chunks * 16 / shape.elementBytes, area = tiles.rows * tiles.columns;
  double bandwidth = target.bytesPerSecond / target.processors;
  double rate =
      (shape.elementBytes == 4 ? target.fp32PerSecond : target.fp16PerSecond) / target.processors;

  double multiply =
      2 * area * depth * (shape.planes == 2 ? 3 : 1) / rate / efficiency(shape, tiles);
  double fetch = steps * tiles.stageBytes(shape.planes) / (bandwidth * kCacheSpeedup);
  if (tiles.unit == MatrixUnit::Window)
    fetch = 0;
  double write = epilogueSeconds(target, shape, tiles);
  double loop = std::max(multiply, fetch) + steps * kStepSeconds;
  double busy = std::max(loop, write) + 0.3 * std::min(loop, write);
  double alone = std::max(loop, steps * kLoadSeconds / std::max(tiles.stages - 1, 1)) +
                 1.5 * write + 4 * kLoadSeconds;
  return launchSeconds(target, shape, tiles, busy, alone);
}

/// Registers per thread, or 0 if there would be too many.
int registersOf(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  int threads = tiles.waves() * target.waveSize, sums = tiles.rows * tiles.columns / threads;
  int carried = shape.planes == 2 && shape.depth > 160 ? sums / 2 : 0;
  // Without asynchronous copies, the next stage waits in registers.
  bool waits = !tiles.isAsync && tiles.unit == MatrixUnit::Wave;
  int waiting = waits ? tiles.stageBytes(shape.planes) / 4 / threads : 0;
  if (sums > (tiles.isAsync ? 128 : 64) || waiting > 40)
    return 0;
  int working = tiles.unit == MatrixUnit::Group ? 32 : tiles.isAsync || !waits ? 64 : 96;
  int registers =
      std::max(sums + carried + waiting + working, tiles.unit == MatrixUnit::Window ? 128 : 80);
  // Spilling is worse than fewer blocks, and the count is only an estimate.
  return std::min(target.isAmd ? registers + 48 : registers, 256);
}

/// Fills in the pipeline and the occupancy. Fails if registers or LDS would run out.
bool fit(const Target &target, const MatmulShape &shape, Tiles &tiles) {
  tiles.isAsync = target.asyncCopy && shape.elementBytes == 2;
  int registers = registersOf(target, shape, tiles), threads = tiles.waves() * target.waveSize;
  if (registers == 0 || tiles.usedRows(shape) == 0 || tiles.usedColumns(shape) == 0)
    return false;
  bool isWindow = tiles.unit == MatrixUnit::Window;
  int stageBytes = isWindow ? tiles.rows * tiles.chunks * 16 : tiles.stageBytes(shape.planes);
  int fewestStages = tiles.unit == MatrixUnit::Group ? 4 : tiles.isAsync ? 3 : 1;
  int mostStages = isWindow ? 1 : tiles.isAsync ? fewestStages + 2 : 2;

  int fewestBytes = std::max(fewestStages * stageBytes, leastStagingBytes(shape, tiles));
  tiles.residents = std::min({target.registersPerProcessor / (registers * threads),
                              target.ldsBytes / fewestBytes, kMaxResidents});
  if (tiles.residents == 0)
    return false;
  tiles.stages = std::min(target.ldsBytes / tiles.residents / stageBytes, mostStages);
  fitStaging(target, tiles, tiles.stages * stageBytes);
  return true;
}

llvm::SmallVector<Tiles> candidates(const Target &target, const MatmulShape &shape) {
  llvm::SmallVector<Tiles> all;
  auto add = [&](MatrixUnit unit, int down, int across, int waveRows, int waveColumns, int chunks) {
    all.push_back({unit, down * waveRows, across * waveColumns, down, across, chunks});
    all.back().groupColumns = waveColumns;
  };
  // WMMA's operands take too many registers for a deeper stage.
  bool hasRoom = target.asyncCopy || target.waveSize == 64;
  int chunks =
      hasRoom && shape.elementBytes == 2 && shape.planes == 1 && shape.depth >= 256 ? 8 : 4;
  for (int waves : {4, 8})
    for (int down = 1; down <= waves; down *= 2) {
      for (int waveRows : {64, 32, 16})
        for (int waveColumns : {64, 32, 16})
          for (int depth = chunks; depth >= (target.asyncCopy ? chunks / 2 : chunks); depth /= 2)
            add(MatrixUnit::Wave, down, waves / down, waveRows, waveColumns, depth);
      if (target.groupMatrix && shape.elementBytes == 2 && down >= 4)
        for (int waveColumns : {256, 128, 64})
          for (int depth : {chunks, chunks / 2})
            add(MatrixUnit::Group, down, waves / down, 16, waveColumns, depth);
    }
  if (shape.elementBytes == 4 && shape.slides && chunksOf(shape) <= kMaxWindowChunks)
    for (int rows : {8, 16, 24, 32}) {
      // AMD's scalar unit works out offsets for free.
      bool unrolls = !target.isAmd && chunksOf(shape) * rows <= 512;
      add(MatrixUnit::Window, 1, 128 / target.waveSize, rows,
          target.waveSize * (rows <= 16 && !unrolls ? 4 : 2), static_cast<int>(chunksOf(shape)));
      all.back().isUnrolled = unrolls;
    }
  for (Tiles &tiles : all)
    tiles.seconds = fit(target, shape, tiles) ? modelSeconds(target, shape, tiles)
                                              : std::numeric_limits<double>::infinity();
  return all;
}

int stagedRowBytes(const Tiles &tiles) { return (tiles.columns + kStagingPadding) * 4; }

} // namespace

int leastStagingBytes(const MatmulShape &shape, const Tiles &tiles) {
  // A band of staged rows holds whole cells, and whole fragments.
  bool hasBands = llvm::isPowerOf2_32(shape.cellRows) && llvm::isPowerOf2_32(tiles.rows);
  return (hasBands ? std::min(std::max(shape.cellRows, 16), tiles.rows) : tiles.rows) *
         stagedRowBytes(tiles);
}

void fitStaging(const Target &target, Tiles &tiles, int loopBytes) {
  for (tiles.stagedRows = tiles.rows;
       tiles.stagedRows * stagedRowBytes(tiles) > target.ldsBytes / tiles.residents;)
    tiles.stagedRows /= 2;
  tiles.ldsBytes = std::max(loopBytes, tiles.stagedRows * stagedRowBytes(tiles));
}

double epilogueSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  bool hasCells = shape.cellRows * shape.cellColumns > 1;
  double instructions = 2.0 * static_cast<double>(shape.epilogueCost) + (hasCells ? 30 : 10);
  return std::max(4 / target.bytesPerSecond, instructions * 2 / target.fp32PerSecond) *
         target.processors * tiles.rows * tiles.columns;
}

double launchSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles,
                     double busy, double alone) {
  // Blocks that share a processor hide each other's waiting.
  auto perProcessor = static_cast<double>(divideCeilSigned(tiles.blocks(shape), target.processors));
  return kLaunchSeconds +
         perProcessor * (busy + (alone - busy) / std::min<double>(tiles.residents, perProcessor));
}

int64_t Tiles::blocks(const MatmulShape &shape) const {
  return shape.batch * divideCeilSigned(shape.rows, usedRows(shape)) *
         divideCeilSigned(shape.columns, usedColumns(shape));
}

Tiles chooseTiles(const Target &target, const MatmulShape &shape) {
  Tiles best{.seconds = std::numeric_limits<double>::infinity()};
  for (const Tiles &tiles :
       shape.fresh == FreshSide::None ? candidates(target, shape) : patchTiles(target, shape))
    if (tiles.seconds < best.seconds)
      best = tiles;
  return best;
}

} // namespace rx
