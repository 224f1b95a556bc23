#include "AttentionTiles.h"

#include "../TargetTraits.h"
#include "../contract/Tiles.h"
#include "rx/Analysis/Uses.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

constexpr int kMaxRegisters = 256, kMaxResidents = 6, kMaxColumns = 128;
/// Keeps a row plus a bound of its band within 32 bits.
constexpr int64_t kMaxLength = 1 << 29;
/// Vector instructions to make a weight of a dot, and to bring an element of a tile into LDS.
constexpr double kInstructionsPerScore = 9, kInstructionsPerElement = 8,
                 kInstructionsPerExactElement = 3;
/// What a block waits for: before and after its pass over the keys, and in each step.
constexpr double kBlockSeconds = 2.5e-6, kStepSeconds = 0.2e-6;

/// What the skeleton's unit takes at once.
struct Unit {
  int rows, depth, columns;
  SmallVector<int, 4> waves, fragments;
  /// Registers for a register operand, per register of sums.
  double operandShare;
  bool isInFlight;
};

/// How far a block overlaps its steps.
enum class Pipeline : uint8_t { OneStage, TwoStages, Alternating };

Unit unitOf(const Target &target, int halves) {
  if (halves == 0)
    return {target.waveSize, 4, 4, {8, 4, 2}, {1}, 1, false};
  if (target.groupMatrix)
    return {16, 16, 16, {16, 12, 8, 4}, {1}, halves / 2.0, true};
  double share = target.repeatsOperands ? halves : halves / 2.0;
  return {16, target.waveSize / 2, 16, {8, 4}, {1, 2, 4}, share, false};
}

int registersOf(const Target &target, const AttentionShape &shape, const Unit &unit,
                const AttentionTiles &tiles) {
  int threads = tiles.waves * target.waveSize;
  double perColumn = 1.0 * tiles.rows / threads;
  int fresh = shape.halves == 2 && shape.keys > tiles.keys ? tiles.columns / tiles.passes : 0;
  // Scores turn into their operand bit by bit.
  double strips =
      tiles.columns + tiles.depth * unit.operandShare +
      std::max(tiles.keys * (0.5 + unit.operandShare), tiles.keys * unit.operandShare + fresh);
  int keyChunks = divideCeilSigned(tiles.keys * tiles.depth, 8 * threads);
  int valueChunks = divideCeilSigned(tiles.keys * tiles.columns, 8 * threads);
  int working = shape.halves == 1 ? 40 : 28;
  if (shape.halves != 0 && !unit.isInFlight)
    working = 60 + 8 * tiles.fragments;
  int waiting =
      shape.keys > tiles.keys ? (shape.isExact() ? 4 : 8) * keyChunks + 8 * valueChunks : 0;
  return static_cast<int>(strips * perColumn) + waiting + (shape.isExact() ? 0 : 4 * valueChunks) +
         working;
}

/// Fills in the stages and the occupancy. Fails if registers or LDS would run out.
bool fit(const Target &target, const AttentionShape &shape, const Unit &unit, Pipeline deepest,
         AttentionTiles &tiles) {
  int threads = tiles.waves * target.waveSize, registers = registersOf(target, shape, unit, tiles);
  int most = std::min(kMaxRegisters, target.registersPerProcessor / threads);
  if (registers + shape.spareRegisters > most && shape.halves == 2 &&
      tiles.columns % (2 * unit.columns) == 0) {
    tiles.passes = 2;
    registers = registersOf(target, shape, unit, tiles);
  }
  if (registers > most)
    return false;
  tiles.missingRegisters = std::max(registers + shape.spareRegisters - most, 0);
  registers += shape.spareRegisters - tiles.missingRegisters;
  // Eight threads write at once, and padding or MFMA's swizzle gives each its own banks.
  tiles.keyRun = std::gcd(tiles.depth / (shape.halves == 0 ? 4 : 8), 4);
  bool swizzles = shape.halves != 0 && needsUnpaddedLds(target);
  tiles.keyStride = tiles.keys + (swizzles ? 0 : 8 / tiles.keyRun % 8);
  int stageBytes =
      (tiles.keyStride * tiles.depth + tiles.keys * tiles.columns) * (shape.halves == 1 ? 2 : 4);
  bool hasRoom = shape.keys > tiles.keys && 2 * stageBytes <= target.ldsBytes;
  tiles.stages = hasRoom && deepest != Pipeline::OneStage ? 2 : 1;
  tiles.alternates =
      hasRoom && deepest == Pipeline::Alternating && tiles.waves >= 8 && shape.halves != 0;
  // One product in flight is so short that its half of a step has time to spare.
  tiles.splitsLate = tiles.alternates && (shape.halves == 2 || !unit.isInFlight);
  tiles.ldsBytes = std::max(tiles.stages * stageBytes, 24 * threads);
  tiles.residents = std::min({target.registersPerProcessor / (registers * threads),
                              target.ldsBytes / tiles.ldsBytes, kMaxResidents});
  return tiles.residents > 0 && tiles.columns <= threads;
}

/// The mean number of tiles of keys that a block visits.
double stepsOf(const AttentionShape &shape, const AttentionTiles &tiles) {
  double all = static_cast<double>(divideCeilSigned(shape.keys, tiles.keys));
  double perRow = static_cast<double>(shape.band.countPairs(shape.queries, shape.keys)) /
                  static_cast<double>(shape.queries);
  double edges = (shape.band.lower + shape.queries > 1) + (shape.band.upper + 1 < shape.keys);
  return std::clamp((perRow + edges * std::max(tiles.rows, tiles.keys) / 2) / tiles.keys, 1.0, all);
}

/// The tiles that fit, but for those that are short of more spare registers than others.
std::vector<AttentionTiles> fittingTiles(const Target &target, const AttentionShape &shape,
                                         ArrayRef<Pipeline> pipelines) {
  Unit unit = unitOf(target, shape.halves);
  if (shape.depth > 2 * kMaxRegisters || shape.queries + shape.keys > kMaxLength)
    return {};
  int depth = static_cast<int>(llvm::alignTo(shape.depth, unit.depth));
  // Each slice of the columns computes the scores again.
  llvm::SmallSetVector<int, 4> widths;
  for (int64_t factor : {1, 2, 4}) {
    int64_t slices = factor * divideCeilSigned(shape.columns, kMaxColumns);
    widths.insert(
        static_cast<int>(llvm::alignTo(divideCeilSigned(shape.columns, slices), unit.columns)));
  }
  std::vector<AttentionTiles> all;
  auto add = [&](const AttentionTiles &bare) {
    std::pair<int, bool> previous;
    for (Pipeline pipeline : pipelines)
      if (AttentionTiles tiles = bare; fit(target, shape, unit, pipeline, tiles) &&
                                       previous != std::pair(tiles.stages, tiles.alternates)) {
        previous = {tiles.stages, tiles.alternates};
        tiles.seconds = modelSeconds(target, shape, tiles);
        all.push_back(tiles);
      }
  };
  for (int columns : widths)
    for (int waves : unit.waves)
      for (int fragments : unit.fragments)
        for (int keys : {128, 64, 32, 16})
          // The fp32 unit is unrolled, so its text grows with its tile.
          if (keys >= unit.depth && (shape.halves != 0 || keys <= 16))
            add({waves * fragments * unit.rows, keys, depth, columns, fragments, waves});
  keepRoomiest(all);
  return all;
}

} // namespace

double modelSeconds(const Target &target, const AttentionShape &shape,
                    const AttentionTiles &tiles) {
  double scores = tiles.rows * tiles.keys, elements = tiles.keys * (tiles.depth + tiles.columns);
  double flops = 2 * elements * tiles.rows * target.processors;
  // Each lane of the fp32 unit reads all of a tile, so LDS holds it back.
  double multiply = shape.halves == 0 ? 2 * flops / target.fp32PerSecond
                                      : (2 * shape.halves - 1) * flops / target.fp16PerSecond;
  if (shape.halves != 0)
    multiply *= target.groupMatrix ? 0.55 : 0.6 + 0.3 / tiles.fragments;
  double instruction = 1.2 * target.processors / target.fp32PerSecond;
  double prepare =
      (scores * kInstructionsPerScore +
       elements * (shape.isExact() ? kInstructionsPerExactElement : kInstructionsPerElement)) *
      instruction;
  double steps = stepsOf(shape, tiles), shorter = std::min(multiply, prepare);
  double busy = steps * (multiply + prepare - 0.3 * shorter + kStepSeconds);
  // A block's queries and sums move while it does nothing else.
  double bytes = (shape.isExact() ? 2.0 : 4.0) * tiles.rows * (tiles.depth + tiles.columns);
  double moving = bytes * target.processors / target.bytesPerSecond;
  double alone =
      busy + kBlockSeconds + 0.75 * moving +
      (tiles.alternates ? 0 : steps * (0.3 * shorter + kStepSeconds) * (3 - tiles.stages));
  // Blocks that share a processor hide each other's waiting.
  busy += 0.3 * moving;
  auto perProcessor = static_cast<double>(divideCeilSigned(tiles.blocks(shape), target.processors));
  return kLaunchSeconds +
         perProcessor * (busy + (alone - busy) / std::min<double>(tiles.residents, perProcessor));
}

AttentionShape AttentionShape::of(AttentionOp op) {
  Shape scores = op.getScoreShape();
  return {scores[0],
          scores[1],
          scores[2],
          shapeOf(op.getKeys())[2],
          shapeOf(op.getValues())[2],
          {op.getLower(), op.getUpper()},
          static_cast<int>(op.getHalves()),
          0,
          storedBytesOf(op.getKeys()),
          op.getSoftmax() && llvm::all_of(op->getOperands().take_front(3), isWidenedHalf)};
}

bool isWidenedHalf(Value operand) {
  for (auto view = operand.getDefiningOp<ViewOp>(); view && !view.getGuard();
       view = operand.getDefiningOp<ViewOp>())
    operand = view.getSource();
  auto widen = operand.getDefiningOp<arith::ExtFOp>();
  return widen && elementOf(widen.getIn()).isF16();
}

int64_t storedBytesOf(Value operand) {
  auto widen = beneathViews(operand).getDefiningOp<arith::ExtFOp>();
  return widen ? std::max<int64_t>(bytesOf(elementOf(widen.getIn())), 2) : 4;
}

int64_t AttentionTiles::blocks(const AttentionShape &shape) const {
  return shape.batch * divideCeilSigned(shape.queries, rows) *
         divideCeilSigned(shape.columns, columns);
}

std::optional<AttentionTiles> chooseTiles(const Target &target, const AttentionShape &shape) {
  std::vector<AttentionTiles> all = fittingTiles(target, shape, Pipeline::Alternating);
  if (all.empty())
    return std::nullopt;
  return std::ranges::min(all, {}, &AttentionTiles::seconds);
}

std::vector<AttentionTiles> listTiles(const Target &target, const AttentionShape &shape) {
  return fittingTiles(target, shape,
                      {Pipeline::Alternating, Pipeline::TwoStages, Pipeline::OneStage});
}

double unfusedSeconds(const Target &target, const AttentionShape &shape) {
  auto product = [&](int64_t columns, int64_t depth) {
    MatmulShape matmul{shape.batch, shape.queries, columns, depth};
    // Narrow operands leave the products so little to do that the scores' traffic shows.
    matmul.trafficBytes = shape.isExact() ? 4 * shape.batch * shape.queries * shape.keys : 0;
    double inFloats = chooseTiles(target, matmul).seconds;
    matmul.elementBytes = 2;
    matmul.planes = std::max(shape.halves, 1);
    auto packed = static_cast<double>(shape.batch * (shape.queries + columns) * depth);
    double inHalves = chooseTiles(target, matmul).seconds + 2 * kLaunchSeconds +
                      8 * packed / target.bytesPerSecond;
    return shape.halves == 0 ? inFloats : shape.isExact() ? inHalves : std::min(inFloats, inHalves);
  };
  auto scores = static_cast<double>(shape.batch * shape.queries * shape.keys);
  return product(shape.keys, shape.depth) + product(shape.columns, shape.keys) + kLaunchSeconds +
         8 * scores / target.bytesPerSecond;
}

} // namespace rx
