#include "TileModel.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

constexpr int kMaxResidents = 5, kMaxVisits = 6, kMaxStageChunks = 20;
/// Room for the block's reductions.
constexpr int kHeaderBytes = 128;

/// A tile in terms of the fresh and the packed operand.
struct Sides {
  Sides(const MatmulShape &shape, const Tiles &tiles)
      : fresh(shape.fresh == FreshSide::Lhs ? tiles.rows : tiles.columns),
        packed(tiles.rows * tiles.columns / fresh), waveFresh(fresh / tiles.wavesDown),
        wavePacked(packed / tiles.wavesAcross),
        stageBytes(packed * tiles.chunks * tiles.stageTaps * shape.planes * 16),
        steps(divideCeilSigned(shape.depth / shape.taps / 8, tiles.chunks)),
        turns(steps * shape.taps / tiles.stageTaps) {}

  int fresh, packed, waveFresh, wavePacked, stageBytes;
  int64_t steps, turns;
};

int visitsOf(const Target &target, const Tiles &tiles) {
  return divideCeilSigned(tiles.patch.slots * tiles.chunks, tiles.waves() * target.waveSize);
}

double modelSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  Sides sides(shape, tiles);
  auto steps = static_cast<double>(sides.steps), turns = static_cast<double>(sides.turns);
  double bandwidth = target.bytesPerSecond / target.processors;
  double products = steps * tiles.chunks * 8 * shape.taps * (shape.planes == 2 ? 3 : 1);
  double reuse = shape.planes == 2 ? 1 : 1.7;
  double slowness = tiles.unit == MatrixUnit::Group
                        ? 0.6 + 14 * reuse / tiles.groupColumns
                        : 0.85 + 9 * reuse * (1.0 / sides.waveFresh + 1.0 / sides.wavePacked);
  double multiply = 2 * products * tiles.rows * tiles.columns * slowness * target.processors /
                    target.fp16PerSecond;

  double lanes = tiles.waves() * target.waveSize;
  double laneSeconds = 2.0 * target.processors / target.fp32PerSecond;
  double convert = steps * lanes * (visitsOf(target, tiles) * 8 * (4 + shape.planes) + 25) +
                   turns * (lanes * 20 + sides.stageBytes / 4.0);
  convert *= laneSeconds;
  double fetch = (steps * tiles.patch.rows * tiles.chunks * 32 + turns * sides.stageBytes) /
                 (bandwidth * kCacheSpeedup);
  double write = epilogueSeconds(target, shape, tiles);
  double loop = std::max({multiply + 0.3 * convert, convert, fetch});
  double busy = std::max(loop, write) + 0.3 * std::min(loop, write);
  double waiting = std::max(steps, turns / std::max(tiles.stages - 1, 1)) * kLoadSeconds;
  double alone =
      std::max({multiply * (tiles.waves() > 4 ? 1.1 : 1.3) + convert + (steps + turns) * 0.08e-6,
                fetch, waiting}) +
      1.5 * write + 4 * kLoadSeconds;
  return launchSeconds(target, shape, tiles, busy, std::max(alone, busy));
}

/// Registers per thread, or 0 if there would be too many.
int registersOf(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  Sides sides(shape, tiles);
  int threads = tiles.waves() * target.waveSize, sums = tiles.rows * tiles.columns / threads;
  int carried = shape.planes == 2 && shape.depth > 160 ? sums / 2 : 0;
  int waiting = tiles.isAsync ? 0 : sides.stageBytes / 4 / threads;
  int operands = sides.waveFresh / 16 * shape.planes * (target.asyncCopy ? 4 : 8);
  int visits = visitsOf(target, tiles);
  int registers = sums + carried + waiting + operands + (sides.steps > 1 ? 10 : 4) * visits +
                  (target.isAmd                      ? 72
                   : tiles.unit == MatrixUnit::Group ? 20
                                                     : 40);
  return visits > kMaxVisits || waiting > 32 || registers > 256 ? 0 : std::max(registers, 80);
}

/// Adds `tiles` with each pipeline and occupancy that fits.
void addPipelines(const Target &target, const MatmulShape &shape, Tiles tiles,
                  SmallVector<Tiles> &all) {
  int registers = registersOf(target, shape, tiles);
  if (registers == 0)
    return;
  Sides sides(shape, tiles);
  int patchBytes = tiles.patch.slots * tiles.chunks * shape.planes * 16 + kHeaderBytes;
  int most = target.registersPerProcessor / (registers * tiles.waves() * target.waveSize);
  int fewestStages = sides.turns > 1 && tiles.isAsync ? 2 : 1;
  int mostStages = sides.turns == 1 ? 1 : tiles.isAsync ? 4 : 2;
  int stagesSoFar = 0;
  for (tiles.residents = std::min(most, kMaxResidents); tiles.residents > 0; --tiles.residents) {
    int budget = target.ldsBytes / tiles.residents - (target.isAmd ? 0 : 1024);
    tiles.stages = std::min((budget - patchBytes) / sides.stageBytes, mostStages);
    if (tiles.stages < fewestStages || tiles.stages <= stagesSoFar ||
        leastStagingBytes(shape, tiles) > budget)
      continue;
    stagesSoFar = tiles.stages;
    fitStaging(target, tiles, patchBytes + tiles.stages * sides.stageBytes);
    tiles.seconds = modelSeconds(target, shape, tiles);
    all.push_back(tiles);
  }
}

PatchLayout layOut(const Target &target, const MatmulShape &shape, int used) {
  Interval reach = shape.positions.reach(used);
  int64_t lead = -reach.min - shape.tapReach.min, rows = lead + reach.max + shape.tapReach.max + 1;
  // No patch this large fits.
  rows = std::min<int64_t>(rows, 1 << 16);
  return {.rows = static_cast<int>(rows),
          .slots = static_cast<int>(llvm::alignTo(rows, target.waveSize)),
          .lead = static_cast<int>(lead),
          .phases = shape.positions.phases()};
}

} // namespace

SmallVector<Tiles> patchTiles(const Target &target, const MatmulShape &shape) {
  SmallVector<Tiles> all;
  DenseMap<int, PatchLayout> layouts;
  bool isLhs = shape.fresh == FreshSide::Lhs;
  auto add = [&](MatrixUnit unit, int down, int across, int waveFresh, int wavePacked) {
    int fresh = down * waveFresh, packed = across * wavePacked;
    Tiles tiles{unit, isLhs ? fresh : packed, isLhs ? packed : fresh, down, across};
    int used = isLhs ? tiles.usedRows(shape) : tiles.usedColumns(shape);
    int cell = isLhs ? shape.cellColumns : shape.cellRows;
    int64_t needed = isLhs ? shape.columns : shape.rows;
    if (used == 0 || packed < cell || (wavePacked > 16 && packed >= 2 * needed))
      return;
    if (!layouts.contains(used))
      layouts[used] = layOut(target, shape, used);
    tiles.patch = layouts[used];
    tiles.isAsync = target.asyncCopy;
    tiles.groupColumns = wavePacked & -wavePacked;
    for (tiles.chunks = target.waveSize / 16; tiles.chunks <= 8; tiles.chunks *= 2)
      for (tiles.stageTaps = 1; tiles.stageTaps * tiles.chunks <= kMaxStageChunks;
           ++tiles.stageTaps)
        if (shape.taps % tiles.stageTaps == 0)
          addPipelines(target, shape, tiles, all);
  };
  for (int waves : {4, 8})
    for (int down = 1; down <= waves; down *= 2)
      for (int waveFresh : {16, 32, 64}) {
        for (int wavePacked : {16, 32, 48, 64})
          add(MatrixUnit::Wave, down, waves / down, waveFresh, wavePacked);
        if (target.groupMatrix && down >= 4)
          for (int wavePacked : {16, 32, 48, 64, 96, 128, 192, 256})
            add(MatrixUnit::Group, down, waves / down, waveFresh, wavePacked);
      }
  return all;
}

} // namespace rx
