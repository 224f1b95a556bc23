#include "../TargetTraits.h"
#include "TileModel.h"
#include "rx/IR/DepthSpans.h"

#include <algorithm>
#include <limits>

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// The most floats by which the skeleton pads a row of sums in LDS.
constexpr int kStagingPadding = 8;
constexpr int kMaxResidents = 6, kMaxRegisters = 256;
/// The deepest filters that the window skeleton keeps in LDS, in chunks.
constexpr int kMaxWindowChunks = 64;
constexpr int kMaxPatchVisits = 6, kMaxStageChunks = 36, kMaxOperandBatch = 8, kMinRunLength = 32,
              kMaxPacedRunChunks = 20;
/// Room for reductions over a block.
constexpr int kHeaderBytes = 128;
/// The most slots by which a patch pads each chunk of the depth.
constexpr int kPatchPadding = 4;

/// Lists the tiles that fit a target, with their modelled times.
class Candidates {
public:
  /// A `wide` list is for tuning.
  Candidates(const Target &target, const MatmulShape &shape, bool isWide)
      : target(target), shape(shape), isWide(isWide) {
    if (shape.fresh == FreshSide::None) {
      addPacked();
      addWindows();
    } else {
      addPatches();
    }
    keepRoomiest(all);
  }

  std::vector<Tiles> all;

private:
  bool paces() const { return pacesSums(target); }
  void addPacked();
  void addWindows();
  void addPatches();
  void addPatch(MatrixUnit unit, int down, int across, int waveFresh, int wavePacked);
  ArrayRef<PatchLayout> layoutsOf(Tiles tiles);
  int registersOf(const Tiles &tiles, const Loop &loop) const;
  int operandBatchOf(const Tiles &tiles, const Loop &loop, int used) const;
  void addPipelines(Tiles tiles);

  const Target &target;
  const MatmulShape &shape;
  bool isWide;
  DenseMap<int, std::vector<PatchLayout>> layouts;
};

void Candidates::addPacked() {
  auto add = [&](MatrixUnit unit, int down, int across, int waveRows, int waveColumns, int chunks) {
    addPipelines({.unit = unit,
                  .rows = down * waveRows,
                  .columns = across * waveColumns,
                  .wavesDown = down,
                  .wavesAcross = across,
                  .chunks = chunks,
                  .groupColumns = waveColumns});
  };
  // Repeated operands take too many registers for a deeper stage.
  bool hasRoom = !target.repeatsOperands;
  int chunks = hasRoom && shape.elementBytes <= 2 && shape.planes == 1 &&
                       shape.depth * shape.elementBytes >= 512
                   ? 8
                   : 4;
  // Many deep stages in flight would put off the first carry.
  bool mayDeepen = isWide && (shape.elementBytes == 4 || paces()) && shape.depth >= 64;
  for (int waves : {4, 8})
    for (int down = 1; down <= waves; down *= 2) {
      for (int waveRows : {64, 32, 16})
        for (int waveColumns = paces() ? 128 : 64; waveColumns >= 16; waveColumns /= 2)
          for (int depth = mayDeepen ? 8 : chunks; depth >= (target.asyncCopy ? chunks / 2 : 4);
               depth /= 2)
            add(MatrixUnit::Wave, down, waves / down, waveRows, waveColumns, depth);
      if (target.groupMatrix && shape.elementBytes == 2 && !shape.isBrainFloat && down >= 4)
        for (int waveColumns : {256, 128, 64})
          for (int depth : {chunks, chunks / 2})
            add(MatrixUnit::Group, down, waves / down, 16, waveColumns, depth);
    }
}

void Candidates::addWindows() {
  auto chunks = divideCeilSigned(shape.depth, 4);
  if (shape.elementBytes != 4 || !shape.slides || chunks > kMaxWindowChunks)
    return;
  for (int rows : {8, 16, 24, 32}) {
    // AMD's scalar unit works out offsets for free.
    bool unrolls = !target.isAmd && chunks * rows <= 512;
    int usualColumns = rows <= 16 && !unrolls ? 512 : 256;
    for (int columns : {128, 256, 512})
      for (bool isUnrolled : {false, true})
        if ((columns == usualColumns && isUnrolled == unrolls) ||
            (isWide && (!isUnrolled || chunks * rows * columns <= 512 * 256)))
          addPipelines({.unit = MatrixUnit::Window,
                        .rows = rows,
                        .columns = columns,
                        .wavesDown = 1,
                        .wavesAcross = 128 / target.waveSize,
                        .chunks = static_cast<int>(chunks),
                        .isUnrolled = isUnrolled});
  }
}

void Candidates::addPatches() {
  for (int waves = 4; waves * target.waveSize <= 512; waves *= 2)
    for (int down = 1; down <= waves; down *= 2)
      for (int waveFresh : {16, 32, 64}) {
        // A group is faster than its waves would be by themselves.
        if (target.groupMatrix && down >= 4)
          for (int wavePacked : {16, 32, 48, 64, 96, 128, 192, 256})
            addPatch(MatrixUnit::Group, down, waves / down, waveFresh, wavePacked);
        else
          for (int wavePacked : {16, 32, 48, 64, 96, 128})
            if (wavePacked <= 64 || paces())
              addPatch(MatrixUnit::Wave, down, waves / down, waveFresh, wavePacked);
      }
}

void Candidates::addPatch(MatrixUnit unit, int down, int across, int waveFresh, int wavePacked) {
  bool isLhs = shape.fresh == FreshSide::Lhs;
  int fresh = down * waveFresh, packed = across * wavePacked;
  Tiles tiles{unit, isLhs ? fresh : packed, isLhs ? packed : fresh, down, across};
  int used = isLhs ? tiles.usedRows(shape) : tiles.usedColumns(shape);
  if (used == 0 || (packed > 16 && packed >= 2 * (isLhs ? shape.columns : shape.rows)))
    return;
  tiles.groupColumns = wavePacked < 128 ? wavePacked : wavePacked & -wavePacked;
  // A paced stage cannot stop to carry its sums.
  int mostChunks = paces() && shape.planes == 2 ? kMaxPacedRunChunks : kMaxStageChunks;
  for (const PatchLayout &layout : layoutsOf(tiles)) {
    tiles.patch = layout;
    int fewestChunks = target.waveSize / 16;
    for (tiles.chunks = fewestChunks; tiles.chunks <= 32; tiles.chunks *= 2) {
      for (tiles.stageTaps = 1; tiles.stageTaps * tiles.chunks <= mostChunks; ++tiles.stageTaps)
        if (shape.window.taps % tiles.stageTaps == 0)
          addPipelines(tiles);
      if (tiles.chunks * 8 >= shape.depth / shape.window.taps)
        break;
    }
  }
}

ArrayRef<PatchLayout> Candidates::layoutsOf(Tiles tiles) {
  bool isLhs = shape.fresh == FreshSide::Lhs;
  auto [entry, isNew] = layouts.try_emplace(isLhs ? tiles.rows : tiles.columns);
  std::vector<PatchLayout> &list = entry->second;
  if (!isNew)
    return list;
  list = {
      PatchLayout::flat(shape.window, isLhs ? tiles.usedRows(shape) : tiles.usedColumns(shape))};
  for (int &runs = tiles.patch.runs;
       tiles.columns / runs >= std::max(kMinRunLength, shape.cellColumns); runs *= 2)
    if (auto boxed =
            PatchLayout::boxed(shape.window, shape.columns, runs, tiles.usedColumns(shape));
        boxed && boxed->rowLength % shape.cellColumns == 0)
      list.push_back(*boxed);
  for (PatchLayout &layout : list)
    layout.slots = static_cast<int>(llvm::alignTo(layout.rows, target.waveSize));
  return list;
}

/// Registers per thread, or 0 if there would be too many.
int Candidates::registersOf(const Tiles &tiles, const Loop &loop) const {
  int threads = tiles.waves() * target.waveSize, sums = tiles.rows * tiles.columns / threads;
  // Without asynchronous copies, the next stage waits in registers.
  bool waits = !tiles.isAsync && tiles.unit == MatrixUnit::Wave;
  int waiting = waits ? loop.stageBytes / 4 / threads : 0;
  int held = sums + (loop.carries ? sums / 2 : 0) + waiting;
  if (sums > (tiles.isAsync || paces() ? 128 : 64) || waiting > 40 || loop.visits > kMaxPatchVisits)
    return 0;
  if (paces() && waits) {
    int operands = shape.planes * (loop.left / tiles.wavesDown / 4 + 20);
    int registers = held + operands + (loop.steps > 1 ? 13 : 4) * loop.visits + 36;
    return registers > kMaxRegisters ? 0 : std::max(registers, 80);
  }
  if (shape.fresh != FreshSide::None) {
    int operands = loop.left / tiles.wavesDown / 2 * shape.planes;
    int registers = held + operands + (loop.steps > 1 ? 11 : 4) * loop.visits +
                    (target.isAmd                      ? 72
                     : tiles.unit == MatrixUnit::Group ? 8
                                                       : 36);
    return registers > kMaxRegisters ? 0 : std::max(registers, 80);
  }
  int working = tiles.unit == MatrixUnit::Group ? 32 : waits ? 96 : 64;
  int registers = std::max(held + working, tiles.unit == MatrixUnit::Window ? 128 : 80);
  // Spilling is worse than fewer blocks, and the count is only an estimate.
  return std::min(target.isAmd ? registers + 48 : registers, kMaxRegisters);
}

/// As many instructions' left operands as the registers left over from `used` hold. The next batch
/// loads while one is in flight, unless a stage has only one.
int Candidates::operandBatchOf(const Tiles &tiles, const Loop &loop, int used) const {
  if (shape.fresh == FreshSide::None || tiles.unit != MatrixUnit::Group)
    return 1;
  int threads = tiles.residents * tiles.waves() * target.waveSize;
  int each = loop.left / tiles.wavesDown / 4 * shape.planes,
      depths = tiles.stageTaps * tiles.chunks / 2;
  int room =
      2 + (std::min(target.registersPerProcessor / threads, kMaxRegisters) - used - 8) / each;
  return depths <= std::min(room, kMaxOperandBatch) ? depths
                                                    : std::clamp(room / 2, 1, kMaxOperandBatch / 2);
}

/// Adds `tiles` with each occupancy that fits, and the most stages that it leaves room for.
void Candidates::addPipelines(Tiles tiles) {
  tiles.isAsync = target.asyncCopy && shape.elementBytes <= 2;
  Loop loop(target, shape, tiles);
  int registers = registersOf(tiles, loop);
  if (registers == 0 || tiles.usedRows(shape) == 0 || tiles.usedColumns(shape) == 0)
    return;
  int available =
      std::min(kMaxRegisters, target.registersPerProcessor / (tiles.waves() * target.waveSize));
  if (registers > available)
    return;
  tiles.missingRegisters = std::max(registers + shape.spareRegisters - available, 0);
  registers += shape.spareRegisters - tiles.missingRegisters;
  bool isFresh = shape.fresh != FreshSide::None;
  int patchBytes = isFresh ? (tiles.patch.slots + (paces() ? 0 : kPatchPadding)) * tiles.chunks *
                                     shape.planes * 16 +
                                 kHeaderBytes
                           : 0;
  int fewestStages = !tiles.isAsync ? 1 : isFresh ? 2 : tiles.unit == MatrixUnit::Group ? 4 : 3;
  int mostStages = !tiles.isAsync ? 2 : isFresh ? 5 : fewestStages + 2;
  if (tiles.unit == MatrixUnit::Window || (isFresh && loop.turns == 1))
    fewestStages = mostStages = 1;

  // A band of staged rows holds whole cells, and whole fragments.
  int rowBytes = (tiles.columns + kStagingPadding) * 4;
  int fewestRows =
      llvm::isPowerOf2_32(shape.cellRows) && llvm::isPowerOf2_32(tiles.rows)
          ? std::min(std::max(shape.cellRows, tiles.unit == MatrixUnit::Window ? 4 : 16),
                     tiles.rows)
          : tiles.rows;
  // Room for more blocks than there are would only take registers from each.
  int64_t most = std::min<int64_t>(
      {target.registersPerProcessor / (registers * tiles.waves() * target.waveSize), kMaxResidents,
       divideCeilSigned(tiles.blocks(shape), target.processors)});
  std::pair<int, int> gainsSoFar;
  int lastGain = 0;
  for (tiles.residents = static_cast<int>(most); tiles.residents > 0; --tiles.residents) {
    auto budget = static_cast<int>(ldsBudget(target, tiles.residents));
    tiles.stages = std::min((budget - patchBytes) / loop.stageBytes, mostStages);
    tiles.operandBatch = operandBatchOf(tiles, loop, registers);
    // With fewer residents, the GPU's compiler may use more registers.
    bool gains = gainsSoFar != std::pair(tiles.stages, tiles.operandBatch);
    bool isRoomier = isWide && tiles.residents + 1 == lastGain;
    if (tiles.stages < fewestStages || fewestRows * rowBytes + kHeaderBytes > budget ||
        (!gains && !isRoomier))
      continue;
    gainsSoFar = {tiles.stages, tiles.operandBatch};
    lastGain = gains ? tiles.residents : lastGain;
    for (tiles.stagedRows = tiles.rows; tiles.stagedRows * rowBytes + kHeaderBytes > budget;)
      tiles.stagedRows /= 2;
    // A shorter pipeline starts sooner.
    int shortest = isWide && gains ? std::max(tiles.stages - 1, fewestStages) : tiles.stages;
    for (; tiles.stages >= shortest; --tiles.stages) {
      tiles.ldsBytes = std::max(patchBytes + tiles.stages * loop.stageBytes,
                                tiles.stagedRows * rowBytes + kHeaderBytes);
      tiles.seconds = modelSeconds(target, shape, tiles);
      if (shape.favoursBoxes && tiles.patch.rowLength != 0)
        tiles.seconds /= 100 * tiles.patch.runs;
      all.push_back(tiles);
    }
  }
}

} // namespace

MatmulShape MatmulShape::of(MatmulOp op, ArrayRef<int64_t> cell) {
  ArrayRef<int64_t> result = op.getType().getShape();
  MatmulShape shape{.batch = result[0],
                    .rows = result[1],
                    .columns = result[2],
                    .depth = shapeOf(op.getLhs()[0])[2],
                    .spans = Shape(spansOf(op)),
                    .elementBytes = static_cast<int>(bytesOf(elementOf(op.getPacked()[0]))),
                    .isBrainFloat = elementOf(op.getPacked()[0]).isBF16(),
                    .planes = static_cast<int>(op.getPacked().size()),
                    .favoursBoxes = op->hasAttr(kBoxesAttr)};
  if (!cell.empty()) {
    shape.cellRows = static_cast<int>(cell[0]);
    shape.cellColumns = static_cast<int>(cell[1]);
  }
  if (Value fresh = op.getFresh())
    shape.fresh = fresh == op.getLhs()[0] ? FreshSide::Lhs : FreshSide::Rhs;
  if (std::optional<AffineMap> window = op.getWindow()) {
    auto along = [&](unsigned dim) {
      return Staircase(window->getResult(0), getAffineDimExpr(dim, op.getContext()));
    };
    shape.window = {static_cast<int>(op.getTaps()), along(0), along(1)};
  }
  return shape;
}

int64_t Tiles::blocks(const MatmulShape &shape) const {
  int64_t rowLength = patch.rowLength != 0 ? patch.rowLength : shape.columns;
  int64_t bands =
      shape.columns / rowLength / patch.imageRows * divideCeilSigned(patch.imageRows, patch.runs);
  return shape.batch * divideCeilSigned(shape.rows, usedRows(shape)) * bands *
         divideCeilSigned(rowLength, usedColumns(shape));
}

Tiles chooseTiles(const Target &target, const MatmulShape &shape) {
  std::vector<Tiles> all = Candidates(target, shape, /*isWide=*/false).all;
  return all.empty() ? Tiles{.seconds = std::numeric_limits<double>::infinity()}
                     : *std::ranges::min_element(all, {}, &Tiles::seconds);
}

std::vector<Tiles> listTiles(const Target &target, const MatmulShape &shape) {
  return Candidates(target, shape, /*isWide=*/true).all;
}

} // namespace rx
