// The constants here are a least-squares fit to kernels timed on an H100, on random tiles. Rates
// and sizes are the target's own.
#include "TileModel.h"

#include "../TargetTraits.h"

#include <cmath>
#include <numeric>

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// Every target's clock is near this. A processor has four SIMDs.
constexpr double kClock = 1.75e9, kSimds = 4;

// Fitted: how much longer than at the target's rate each part of a processor takes.
constexpr double kGroupMatrix = 0.54, kWaveMatrix = 0.79, kFloatMatrix = 0.9, kWindowMatrix = 1.3,
                 kLds = 1.1, kCache = 0.17, kMemory = 0.55, kPartSectors = 23, kNarrowTile = 5.7;
// Fitted: instructions, and the clocks that each takes.
constexpr double kPerValue = 9.9, kPerPlane = 2, kPerGather = 13, kPerStep = 40, kPerTurn = 45,
                 kPerCopy = 3.4, kPerFloatCopy = 37, kPerWindowCopy = 15, kPerProduct = 1,
                 kPerCarry = 6.7, kPerBlock = 41, kPerSum = 3.4, kPerVector = 5.9,
                 kPerEpilogueOp = 1.3, kPerCellSum = 9.7, kIssue = 1.4, kLoneIssue = 1.7;
// Fitted: clocks of waiting, and the seconds of a launch.
constexpr double kBatchWait = 33, kStepWait = 240, kTurnWait = 52, kLoadWait = 340, kBandWait = 290,
                 kBlockWait = 500, kLoneFetch = 0.0096, kLaunch = 1.5e-06;
// Fitted: how well the parts of a processor, and its blocks, overlap.
constexpr double kPartsOverlap = 1.8, kPackedOverlap = 1.5, kHiding = 0.46, kLastRound = 0.59;
// Estimated with the AMD code report: an MFMA unit idles at barriers unless a second block fills
// in, and during vector work unless a second wave does.
constexpr double kLoneMfmaBlock = 1.15, kLoneMfmaWave = 1.4;

/// The time of work that would take these times apart. It is their sum at an `overlap` of 1, and
/// nears the longest as that grows.
double overlapped(double overlap, std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, overlap);
  return std::pow(sum, 1 / overlap);
}

/// Clocks of one block's products, which the matrix unit or LDS limits.
double multiplyClocks(const Target &target, const MatmulShape &shape, const Tiles &tiles,
                      const Loop &loop) {
  double chunks = static_cast<double>(loop.turns) * tiles.chunks * tiles.stageTaps;
  double products = shape.planes == 2 ? 3 : 1;
  double flops = 2 * chunks * 16 / shape.elementBytes * products * tiles.rows * tiles.columns;
  double rate = shape.elementBytes == 4 ? target.fp32PerSecond : target.fp16PerSecond;
  if (shape.elementBytes == 1 && !target.repeatsOperands)
    rate *= 2;
  double factor = shape.elementBytes == 4 ? kFloatMatrix : kWaveMatrix;
  double leftReads = loop.left * tiles.wavesAcross * shape.planes;
  double rightReads = loop.right * tiles.wavesDown * shape.planes;
  if (tiles.unit == MatrixUnit::Group) {
    factor = kGroupMatrix;
    leftReads *= shape.fresh == FreshSide::None ? products / shape.planes : 1;
    rightReads = loop.right * products * loop.left / 64;
  } else if (tiles.unit == MatrixUnit::Window) {
    factor = hasMfma(target) ? kFloatMatrix : kWindowMatrix;
    leftReads = 8.0 * tiles.rows * tiles.waves();
    rightReads = 0;
  } else if (hasWmma(target) && shape.elementBytes == 4) {
    // Lanes that read the same chunk for their FMAs still take their turns on RDNA's two buses.
    leftReads *= 4;
    rightReads *= 2;
  }
  return std::max(factor * flops / rate * target.processors * kClock,
                  kLds * (leftReads + rightReads) * chunks * 16 / target.ldsBytesPerClock);
}

/// Instructions of one thread's main loop.
double loopInstructions(const Target &target, const MatmulShape &shape, const Tiles &tiles,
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
  double perCopy = tiles.unit == MatrixUnit::Window ? kPerWindowCopy
                   : shape.elementBytes == 4        ? kPerFloatCopy
                                                    : kPerCopy;
  double perTurn = kPerTurn + copies * perCopy + kPerProduct * products;
  double carries = loop.carries ? static_cast<double>(shape.depth) / 128 : 0;
  return static_cast<double>(loop.steps) * perStep + static_cast<double>(loop.turns) * perTurn +
         carries * sums * kPerCarry;
}

/// Its other instructions.
double epilogueInstructions(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  int64_t width = std::gcd(tiles.patch.rowLength != 0 ? tiles.patch.rowLength : shape.columns, 4);
  double perSum = kPerSum + kPerVector / static_cast<double>(width) +
                  kPerEpilogueOp * static_cast<double>(shape.epilogueCost) +
                  (shape.cellRows * shape.cellColumns > 1 ? kPerCellSum : 0);
  return kPerBlock + perSum * tiles.rows * tiles.columns / (tiles.waves() * target.waveSize);
}

} // namespace

Loop::Loop(const Target &target, const MatmulShape &shape, const Tiles &tiles)
    : left(shape.fresh == FreshSide::Rhs ? tiles.columns : tiles.rows),
      right(tiles.rows * tiles.columns / left),
      steps(divideCeilSigned(shape.depth / shape.window.taps * shape.elementBytes,
                             16 * tiles.chunks)),
      turns(steps * shape.window.taps / tiles.stageTaps),
      visits(divideCeilSigned(
          tiles.patch.slots *
              std::min<int>(tiles.chunks, static_cast<int>(shape.depth / shape.window.taps / 8)),
          tiles.waves() * target.waveSize)),
      carries(shape.planes == 2 && shape.depth >= 192) {
  int stagedRows = tiles.unit == MatrixUnit::Window ? left
                   : shape.fresh == FreshSide::None ? left + right
                                                    : right;
  stageBytes = stagedRows * tiles.chunks * tiles.stageTaps * shape.planes * 16;
  if (shape.fresh == FreshSide::None)
    steps = 0;
}

/// The share of the tiles that multiply, judged by a grid of them.
static double keptShare(const MatmulShape &shape, const Tiles &tiles) {
  constexpr int64_t kMostAlongSide = 64;
  if (shape.edge.perRow == 0)
    return 1;
  int64_t down = tiles.rows * divideCeilSigned(shape.rows, kMostAlongSide * tiles.rows),
          across = tiles.columns * divideCeilSigned(shape.columns, kMostAlongSide * tiles.columns);
  double kept = 0, all = 0;
  for (int64_t top = 0; top < shape.rows; top += down)
    for (int64_t left = 0; left < shape.columns; left += across, ++all)
      kept += shape.edge.keepsAny(top, left, top + tiles.rows - 1, left + tiles.columns - 1);
  return std::max(kept, 1.0) / all;
}

static double secondsAtOneSize(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  Loop loop(target, shape, tiles);
  auto steps = static_cast<double>(loop.steps), turns = static_cast<double>(loop.turns);
  double blocks = static_cast<double>(tiles.blocks(shape)) * keptShare(shape, tiles);
  double clocksPerByte = target.processors * kClock / target.bytesPerSecond;
  double wavesPerSimd = tiles.waves() / kSimds, clocksPerIssue = clocksPerInstruction(target);

  double multiply = multiplyClocks(target, shape, tiles, loop);
  double inLoop = loopInstructions(target, shape, tiles, loop),
         after = epilogueInstructions(target, shape, tiles);
  double sharedIssue = kIssue * wavesPerSimd * clocksPerIssue,
         loneIssue = std::max(sharedIssue, kLoneIssue);
  double fetched = steps * tiles.patch.rows * tiles.chunks * 32 + turns * loop.stageBytes +
                   4.0 * tiles.rows * tiles.columns;
  double perProcessor = std::ceil(blocks / target.processors);
  double share = blocks / (perProcessor * target.processors);
  double cache = kCache * fetched * clocksPerByte * share;
  double memory = kMemory * (1 + kNarrowTile * tiles.patch.runs / tiles.columns) *
                  static_cast<double>(shape.trafficBytes) / blocks * clocksPerByte * share;
  // Runs that end within a sector are written in parts, which is slow unless few are written.
  if (tiles.patch.rowLength % 8 != 0 && shape.cellRows * shape.cellColumns == 1)
    memory += kPartSectors * 4 * tiles.rows * tiles.patch.runs * clocksPerByte * share;
  double busy =
      overlapped(kPartsOverlap, {multiply, (inLoop + after) * sharedIssue, cache, memory});

  // By itself, a block with a fresh operand does one thing after another.
  double work = turns * kTurnWait;
  if (shape.fresh == FreshSide::None)
    work += overlapped(kPackedOverlap, {multiply, inLoop * loneIssue});
  else
    work +=
        multiply + inLoop * loneIssue + steps * kStepWait +
        turns * std::ceil(tiles.stageTaps * tiles.chunks / 2.0 / tiles.operandBatch) * kBatchWait;
  double alone =
      overlapped(kPackedOverlap, {work, turns * kLoadWait / std::max(tiles.stages - 1, 1),
                                  steps * kLoadWait, kLoneFetch * fetched, memory}) +
      after * loneIssue + kBandWait * tiles.rows / tiles.stagedRows + kBlockWait;

  // Blocks that share a processor hide each other's waiting.
  double together = std::min<double>(tiles.residents, perProcessor);
  double rounds = perProcessor / together, waiting = std::max(alone - busy, 0.0);
  rounds += kLastRound * (std::ceil(rounds) - rounds);
  double clocks = perProcessor * busy + rounds * waiting / std::pow(together, kHiding);
  if (hasMfma(target) && together == 1)
    clocks *= wavesPerSimd > 1 ? kLoneMfmaBlock : kLoneMfmaWave;
  return kLaunch + clocks / kClock;
}

/// The mean depth that a tile multiplies, if each holds whole groups of rows or a part of one.
static int64_t spannedDepth(const MatmulShape &shape, const Tiles &tiles) {
  int64_t groups = std::ssize(shape.spans) / 2, total = 0;
  int64_t together = divideCeilSigned(tiles.usedRows(shape), shape.rows / groups);
  for (int64_t top = 0; top < groups; top += together) {
    ArrayRef<int64_t> own = ArrayRef(shape.spans).drop_front(2 * top).take_front(2 * together);
    total += *llvm::max_element(own) - *llvm::min_element(own);
  }
  return total / divideCeilSigned(groups, together);
}

double modelSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles) {
  if (!shape.spans.empty()) {
    MatmulShape mean = shape;
    mean.depth = spannedDepth(shape, tiles);
    mean.spans.clear();
    return modelSeconds(target, mean, tiles);
  }
  if (llvm::all_of(shape.leastShares, [](double share) { return share == 1; }))
    return secondsAtOneSize(target, shape, tiles);
  // The geometric mean over sizes that are spaced evenly in ratio.
  constexpr int kSizes = 5;
  double mean = 1;
  for (int step : llvm::seq(kSizes)) {
    MatmulShape smaller = shape;
    auto shrink = [&](int64_t &extent, double leastShare, int64_t unit) {
      double share = std::pow(leastShare, (step + 0.5) / kSizes);
      extent = unit * static_cast<int64_t>(std::ceil(static_cast<double>(extent) /
                                                     static_cast<double>(unit) * share));
      smaller.trafficBytes =
          static_cast<int64_t>(static_cast<double>(smaller.trafficBytes) * share);
    };
    shrink(smaller.batch, shape.leastShares[0], 1);
    shrink(smaller.rows, shape.leastShares[1], 1);
    shrink(smaller.columns, shape.leastShares[2],
           tiles.patch.rowLength != 0 ? tiles.patch.rowLength * tiles.patch.imageRows
                                      : std::gcd(shape.columns, 4));
    mean *= std::pow(secondsAtOneSize(target, smaller, tiles), 1.0 / kSizes);
  }
  return mean;
}

} // namespace rx
