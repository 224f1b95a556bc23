// The constants here are a least-squares fit to kernels timed on an H100, on random tiles. Rates
// and sizes are the target's own.
#include "TileModel.h"

#include <cmath>

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// Every target's clock is near this. A processor has four SIMDs.
constexpr double kClock = 1.75e9, kSimds = 4;
constexpr double kLdsBytesPerClock = 128;

// Fitted: how much longer than at its peak each part of a processor takes.
constexpr double kGroupMatrix = 0.25, kWaveMatrix = 0.34, kFloatMatrix = 0.83, kWindowMatrix = 1.8,
                 kLds = 0.75, kCache = 0.31, kMemory = 0.85, kNarrowTile = 9.4;
// Fitted: instructions, and the clocks that each takes.
constexpr double kPerValue = 7.2, kPerPlane = 2.2, kPerGather = 12, kPerStep = 76, kPerTurn = 27,
                 kPerCopy = 4.1, kPerFloatCopy = 30, kPerProduct = 3, kPerCarry = 3.3,
                 kPerBlock = 79;
constexpr double kPerSum = 6.7, kPerEpilogueOp = 0.82, kPerCellSum = 16, kIssue = 1.4, kLoneIssue = 1.9;
// Fitted: clocks of waiting.
constexpr double kLoneMatrix = 0.26, kStepWait = 390, kTurnWait = 76, kLoadWait = 520,
                 kBandWait = 420, kBlockWait = 970, kLoneFetch = 0.011, kOverlap = 2.2,
                 kLaunch = 1.1e-06;

/// The time of work that would take these times apart: more than the longest, less than the sum.
double overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, kOverlap);
  return std::pow(sum, 1 / kOverlap);
}

/// Clocks of one block's products, which the matrix unit or LDS limits.
double multiplyClocks(const Target &target, const MatmulShape &shape, const Tiles &tiles,
                      const Loop &loop) {
  double chunks = static_cast<double>(loop.turns) * tiles.chunks * tiles.stageTaps;
  double products = shape.planes == 2 ? 3 : 1;
  double flops = 2 * chunks * 16 / shape.elementBytes * products * tiles.rows * tiles.columns;
  double rate = shape.elementBytes == 4 ? target.fp32PerSecond : target.fp16PerSecond;
  double factor = shape.elementBytes == 4 ? kFloatMatrix : kWaveMatrix;
  double leftReads = loop.left * tiles.wavesAcross * shape.planes;
  double rightReads = loop.right * tiles.wavesDown * shape.planes;
  if (tiles.unit == MatrixUnit::Group) {
    factor = kGroupMatrix;
    leftReads *= shape.fresh == FreshSide::None ? products / shape.planes : 1;
    rightReads = loop.right * products * loop.left / 64;
  } else if (tiles.unit == MatrixUnit::Window) {
    factor = kWindowMatrix;
    leftReads = 8.0 * tiles.rows * tiles.waves();
    rightReads = 0;
  } else if (target.isAmd && target.waveSize == 32 && shape.elementBytes == 4) {
    // Lanes that read the same chunk for their FMAs still take their turns on RDNA's two buses.
    leftReads *= 4;
    rightReads *= 2;
  }
  return overlapped({factor * flops / rate * target.processors * kClock,
                     kLds * (leftReads + rightReads) * chunks * 16 / kLdsBytesPerClock});
}

/// Instructions of one thread.
double instructionsOf(const Target &target, const MatmulShape &shape, const Tiles &tiles,
                      const Loop &loop) {
  double threads = tiles.waves() * target.waveSize, sums = tiles.rows * tiles.columns / threads;
  double perStep =
      kPerStep +
      8 * loop.visits * (kPerValue + kPerPlane * shape.planes + kPerGather * shape.gathers);
  double copies = loop.stageBytes / 16.0 / threads;
  if (tiles.unit == MatrixUnit::Window)
    copies = tiles.chunks * tiles.columns / threads;
  double products = tiles.chunks * tiles.stageTaps * (shape.planes == 2 ? 3 : 1) * sums /
                    (tiles.unit == MatrixUnit::Group ? tiles.groupColumns : 16);
  double perTurn = kPerTurn + copies * (shape.elementBytes == 4 ? kPerFloatCopy : kPerCopy) +
                   kPerProduct * products;
  double perSum = kPerSum + kPerEpilogueOp * static_cast<double>(shape.epilogueCost) +
                  (shape.cellRows * shape.cellColumns > 1 ? kPerCellSum : 0) +
                  (loop.carries ? kPerCarry * static_cast<double>(shape.depth) / 128 : 0);
  return kPerBlock + static_cast<double>(loop.steps) * perStep +
         static_cast<double>(loop.turns) * perTurn + sums * perSum;
}

} // namespace

Loop::Loop(const Target &target, const MatmulShape &shape, const Tiles &tiles)
    : left(shape.fresh == FreshSide::Rhs ? tiles.columns : tiles.rows),
      right(tiles.rows * tiles.columns / left),
      steps(divideCeilSigned(shape.depth / shape.taps * shape.elementBytes, 16 * tiles.chunks)),
      turns(steps * shape.taps / tiles.stageTaps),
      visits(divideCeilSigned(tiles.patch.slots * tiles.chunks, tiles.waves() * target.waveSize)),
      carries(shape.planes == 2 && shape.depth >= 192) {
  int stagedRows = tiles.unit == MatrixUnit::Window ? left
                   : shape.fresh == FreshSide::None ? left + right
                                                    : right;
  stageBytes = stagedRows * tiles.chunks * tiles.stageTaps * shape.planes * 16;
  if (shape.fresh == FreshSide::None)
    steps = 0;
}

double modelSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  Loop loop(target, shape, tiles);
  auto steps = static_cast<double>(loop.steps), turns = static_cast<double>(loop.turns);
  auto blocks = static_cast<double>(tiles.blocks(shape));
  double clocksPerByte = target.processors * kClock / target.bytesPerSecond;
  double wavesPerSimd = tiles.waves() / kSimds, clocksPerIssue = target.waveSize == 64 ? 4 : 1;

  double multiply = multiplyClocks(target, shape, tiles, loop);
  double instructions = instructionsOf(target, shape, tiles, loop);
  double issue = kIssue * instructions * wavesPerSimd * clocksPerIssue;
  double fetched = steps * tiles.patch.rows * tiles.chunks * 32 + turns * loop.stageBytes +
                   4.0 * tiles.rows * tiles.columns;
  double perProcessor = std::ceil(blocks / target.processors);
  double share = blocks / (perProcessor * target.processors);
  double memory = kMemory * (1 + kNarrowTile / tiles.columns) *
                  static_cast<double>(shape.trafficBytes) / blocks;
  double busy = overlapped(
      {multiply, issue, kCache * fetched * clocksPerByte * share, memory * clocksPerByte * share});

  // By itself, a block does one thing after another.
  double work = multiply * (1 + kLoneMatrix / wavesPerSimd) +
                overlapped({issue, kLoneIssue * instructions}) + steps * kStepWait +
                turns * kTurnWait;
  double alone = overlapped({work, turns * kLoadWait / std::max(tiles.stages - 1, 1),
                             steps * kLoadWait, kLoneFetch * fetched}) +
                 kBandWait * tiles.rows / tiles.stagedRows + kBlockWait;
  double rounds = std::max(perProcessor / tiles.residents, 1.0);
  rounds = (rounds + std::ceil(rounds)) / 2;
  return kLaunch + overlapped({perProcessor * busy, rounds * alone}) / kClock;
}

} // namespace rx
