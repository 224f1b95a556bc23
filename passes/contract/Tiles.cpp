#include "Tiles.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <limits>

namespace rx {

using llvm::divideCeilSigned;

/// L2 serves about this many times the memory's bandwidth.
constexpr double kCacheSpeedup = 1.8;
/// The most floats by which the skeleton pads a row of sums in LDS.
constexpr int kStagingPadding = 8;
/// From issuing a load to using it.
constexpr double kLoadSeconds = 0.6e-6;

static double modelSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  int64_t blocks = shape.batch * divideCeilSigned(shape.rows, tiles.rows) *
                   divideCeilSigned(shape.columns, tiles.columns);
  auto steps =
      static_cast<double>(divideCeilSigned(shape.depth * shape.elementBytes, tiles.chunks * 16));
  double depth = steps * tiles.chunks * 16 / shape.elementBytes, area = tiles.rows * tiles.columns;
  double bandwidth = target.bytesPerSecond / target.processors;
  double rate =
      (shape.elementBytes == 4 ? target.fp32PerSecond : target.fp16PerSecond) / target.processors;

  // A small wave tile reads LDS more often per product.
  double ldsShare = (shape.planes == 2 ? 8.0 : 16.0) *
                    (1.0 * tiles.wavesDown / tiles.rows + 1.0 * tiles.wavesAcross / tiles.columns);
  double multiply = 2 * area * depth * (shape.planes == 2 ? 3 : 1) / rate * (0.75 + ldsShare);
  double fetch = steps * tiles.stageBytes(shape.planes) / (bandwidth * kCacheSpeedup);
  double write = area * 4 / bandwidth;
  double busy = std::max(multiply, fetch) + 0.25 * std::min(multiply, fetch);
  double alone = std::max(busy, steps * kLoadSeconds / std::max(tiles.stages - 1, 1)) + write +
                 3 * kLoadSeconds;

  // Blocks that share a processor hide each other's waiting.
  int64_t perProcessor = divideCeilSigned(blocks, target.processors);
  return kLaunchSeconds +
         std::max(static_cast<double>(perProcessor) * (busy + 0.5 * write),
                  static_cast<double>(divideCeilSigned(perProcessor, tiles.residents)) * alone);
}

/// Fills in the pipeline and the occupancy. Fails if registers or LDS would run out.
static bool fit(const Target &target, const MatmulShape &shape, Tiles &tiles) {
  int threads = tiles.waves() * target.waveSize, sums = tiles.rows * tiles.columns / threads;
  // Without asynchronous copies, the next stage waits in registers.
  bool isAsync = tiles.isAsync = target.asyncCopy && shape.elementBytes == 2;
  tiles.chunks = shape.elementBytes == 2 && shape.planes == 1 && shape.depth >= 256 ? 8 : 4;
  int stageBytes = tiles.stageBytes(shape.planes);
  int waiting = isAsync ? 0 : stageBytes / 4 / threads;
  if (sums > (isAsync ? 128 : 64) || waiting > 40 || stageBytes > target.ldsBytes)
    return false;
  int registers = std::min(sums + waiting + (sums >= 64 ? 128 : 96), 256);
  int fewestStages = isAsync ? 3 : 1;
  tiles.residents =
      std::clamp(std::min(target.registersPerProcessor / (registers * threads),
                          target.ldsBytes / (fewestStages * stageBytes)),
                 1, 4);
  tiles.stages = std::min(target.ldsBytes / tiles.residents / stageBytes, isAsync ? 4 : 2);
  int rowBytes = (tiles.columns + kStagingPadding) * 4;
  for (tiles.stagedRows = tiles.rows;
       tiles.stagedRows * rowBytes > target.ldsBytes / tiles.residents && tiles.stagedRows > 16;)
    tiles.stagedRows /= 2;
  tiles.ldsBytes = std::max(tiles.stages * stageBytes, tiles.stagedRows * rowBytes);
  return tiles.stages >= fewestStages;
}

Tiles chooseTiles(const Target &target, const MatmulShape &shape) {
  Tiles best{.seconds = std::numeric_limits<double>::infinity()};
  for (int waves : {4, 8})
    for (int down = 1; down <= waves; down *= 2)
      for (int waveRows : {64, 32, 16})
        for (int waveColumns : {64, 32, 16}) {
          Tiles tiles{.rows = down * waveRows,
                      .columns = waves / down * waveColumns,
                      .wavesDown = down,
                      .wavesAcross = waves / down};
          if (!fit(target, shape, tiles))
            continue;
          tiles.seconds = modelSeconds(target, shape, tiles);
          if (tiles.seconds < best.seconds)
            best = tiles;
        }
  return best;
}

} // namespace rx
