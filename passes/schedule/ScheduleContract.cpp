#include "../TargetTraits.h"
#include "../contract/TileModel.h"
#include "../ranges/ShrinkGrid.h"
#include "Schedule.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Cost.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Passes/Spills.h"

namespace rx {
namespace {

/// Whether neighbouring rows of `operand` are close in memory, so that neighbouring lanes should
/// load them. Otherwise just enough do for conflict-free writes to LDS.
bool rowsAreNeighbours(Value operand) {
  IndexSimplifier simplifier(operand.getContext(), shapeOf(operand));
  Indices identity(AffineMap::getMultiDimIdentityMap(3, operand.getContext()).getResults());
  int64_t chunk = 16 / bytesOf(elementOf(operand));
  for (const Access &access : collectAccesses(operand, identity, simplifier))
    if (std::abs(evaluateAt(access.offset, {0, 1, 0}) - evaluateAt(access.offset, {0, 0, 0})) <=
        2 * chunk)
      return true;
  return false;
}

/// How many rows have their elements alternate in memory, as a transposed convolution's phases do.
int64_t interleavedRows(KernelOp kernel) {
  AffineExpr offset = offsetOfResult(kernel, kernel->getResult(0));
  int64_t first = evaluateAt(offset, {0, 0, 0}), rows = evaluateAt(offset, {0, 0, 1}) - first;
  bool alternates = rows > 1 && llvm::isPowerOf2_64(rows) &&
                    rows <= mostInterleavedRows(elementOf(kernel->getResult(0))) &&
                    kernel.getDomain()[1] % rows == 0 && evaluateAt(offset, {0, 1, 0}) == first + 1;
  return alternates ? rows : 1;
}

/// The widest vector along `rows` interleaved rows that every result stores whole.
int64_t storedWidth(KernelOp kernel, int64_t rows) {
  ArrayRef<int64_t> domain = kernel.getDomain();
  Indices at = TensorBuilder(kernel).dims(4);
  bool storesHalves = kernel.getBody()->getOps<RepairOp>().empty() &&
                      llvm::all_of(kernel.getResults(),
                                   [](Value result) { return bytesOf(elementOf(result)) == 2; });
  int64_t width = std::gcd(domain[2] * rows, storesHalves ? 8 : 4);
  for (OpResult result : kernel.getResults())
    for (; width > 1; width /= 2) {
      IndexSimplifier simplifier(kernel.getContext(),
                                 {domain[0], domain[1] / rows, domain[2] * rows / width, width});
      AffineExpr element = at[2] * width + at[3];
      AffineExpr offset =
          offsetOfResult(kernel, result)
              .replaceDims({at[0], at[1] * rows + element % rows, element.floorDiv(rows)});
      if (firstOfVector(offset, at[3], width, simplifier))
        break;
    }
  return width;
}

/// How many neighbouring lanes finish neighbouring rows: several, where it is the vectors of those
/// that are neighbours in memory.
int64_t storedRun(KernelOp kernel, int64_t width) {
  AffineExpr offset = offsetOfResult(kernel, kernel->getResult(0));
  int64_t first = evaluateAt(offset, {0, 0, 0});
  return width == 8 && evaluateAt(offset, {0, 1, 0}) == first + width ? 8 : 1;
}

/// Whether `operand` reads elements more than once, as overlapping windows do.
bool isReused(Value operand) {
  auto view = operand.getDefiningOp<ViewOp>();
  return view && countOf(view) >= 2 * countOf(view.getSource());
}

/// See `MatmulShape::gathers`.
bool gathers(Value operand) {
  IndexSimplifier simplifier(operand.getContext(), shapeOf(operand));
  Indices identity(AffineMap::getMultiDimIdentityMap(3, operand.getContext()).getResults());
  for (const Access &access : collectAccesses(operand, identity, simplifier)) {
    if (skipsElements(evaluateAt(access.offset, {0, 1, 0}) - evaluateAt(access.offset, {0, 0, 0})))
      return true;
    auto gap = [&](int64_t k) {
      return evaluateAt(access.offset, {0, 0, k + 1}) - evaluateAt(access.offset, {0, 0, k});
    };
    for (int64_t k : llvm::seq(std::min<int64_t>(shapeOf(operand)[2], 32)))
      if (k % 8 != 7 && gap(k) != gap(0))
        return true;
  }
  return false;
}

/// The bytes that `kernel` reads and writes, short of those that only a repair would.
int64_t usualTraffic(KernelOp kernel, MatmulOp matmul) {
  int64_t bytes = 0;
  for (Value result : kernel.getBody()->getTerminator()->getOperands())
    bytes += std::min(bytesOf(result), bytesOf(matmul.getResult()));
  for (Value operand : matmul->getOperands()) {
    int64_t least = bytesOf(operand);
    while (auto view = operand.getDefiningOp<ViewOp>())
      least = std::min(least, bytesOf(operand = view.getSource()));
    bytes += least;
  }
  return bytes;
}

/// Roughly the instructions that each sum takes after the main loop.
int64_t epilogueCost(MatmulOp matmul) {
  SetVector<Operation *> users(llvm::from_range, matmul->getUsers());
  int64_t cost = 0;
  for (size_t next = 0; next < users.size(); ++next) {
    Operation *op = users[next];
    if (op->getNumResults() == 1 && countOf(op->getOperand(0)) * 2 > countOf(matmul))
      cost += instructionsOf(op);
    users.insert_range(op->getUsers());
  }
  return cost;
}

/// A space holds this many tiles, and a few more points that differ in a detail.
constexpr size_t kMostTiles = 100, kMostPoints = 128;
/// How many rows of tiles skeletons/contract.h takes together, unless a schedule has a `band`.
constexpr int64_t kUsualBand = 16;

Parameters describe(const Tiles &tiles) {
  return {{"unit", static_cast<int64_t>(tiles.unit)},
          {"tile_rows", tiles.rows},
          {"tile_columns", tiles.columns},
          {"waves_down", tiles.wavesDown},
          {"waves_across", tiles.wavesAcross},
          {"image_rows", tiles.patch.rowLength != 0 ? tiles.patch.runs : 0},
          {"stage_chunks", tiles.chunks},
          {"stage_taps", tiles.stageTaps},
          {"unrolled", tiles.isUnrolled},
          {"residents", tiles.residents},
          {"stages", tiles.stages}};
}

Likeness likenessOf(const Tiles &tiles) {
  return {static_cast<int64_t>(tiles.unit), {tiles.rows, tiles.columns}};
}

class ContractScheduler {
public:
  ContractScheduler(KernelOp kernel, const Target &target);

  Schedule run(const Tiles &tiles, Choices &choices);

  MatmulShape shape;

private:
  /// How a kernel reads one operand.
  struct Operand {
    explicit Operand(Value value)
        : value(value), hasNeighbours(rowsAreNeighbours(value)), isReused(rx::isReused(value)) {}

    Value value;
    bool hasNeighbours, isReused;
  };

  int64_t runOf(const Operand &operand, const Tiles &tiles, int64_t tileRows);
  int64_t pickBatch(const Tiles &tiles, Choices &choices);
  int64_t pickBand(const Tiles &tiles, Choices &choices) const;
  Parameters cellParameters(const Tiles &tiles, Choices &choices) const;
  SmallVector<AxisWalk, 3> walksOf(const Tiles &tiles) const;

  KernelOp kernel;
  const Target &target;
  MatmulOp matmul = *kernel.getBody()->getOps<MatmulOp>().begin();
  Operand lhs{matmul.getLhs()[0]}, rhs{matmul.getRhs()[0]};
  /// Of a kernel without cells.
  int64_t interleave = 1, width = 1;
};

ContractScheduler::ContractScheduler(KernelOp kernel, const Target &target)
    : kernel(kernel), target(target) {
  shape = MatmulShape::of(matmul, kernel.getCell().value_or(ArrayRef<int64_t>()));
  llvm::copy(leastSharesOf(kernel), shape.leastShares.begin());
  shape.edge = edgeOf(kernel);
  shape.slides = rhs.isReused;
  shape.epilogueCost = epilogueCost(matmul);
  shape.trafficBytes = usualTraffic(kernel, matmul);
  shape.spareRegisters = spareRegistersOf(kernel);
  shape.gathers = matmul.getFresh() && gathers(matmul.getFresh());
  if (!kernel.getCell()) {
    interleave = interleavedRows(kernel);
    width = storedWidth(kernel, interleave);
  }
}

/// How many neighbouring lanes load neighbouring rows.
int64_t ContractScheduler::runOf(const Operand &operand, const Tiles &tiles, int64_t tileRows) {
  if (operand.value != matmul.getFresh())
    return operand.hasNeighbours ? tileRows : 8;
  // A fresh chunk is 32 bytes, so eight rows of them would be eight requests to the cache. Fewer
  // rows need padding.
  int64_t fewest = needsUnpaddedLds(target) ? 8 : std::max(8 / tiles.chunks, 2);
  return operand.hasNeighbours ? target.waveSize : fewest;
}

/// How many vectors a thread finishes together. That takes registers, which are free once all sums
/// are staged, and lengthens the text.
int64_t ContractScheduler::pickBatch(const Tiles &tiles, Choices &choices) {
  bool isShort = kernel.getCell() || kernel.getBody()->getOperations().size() <= 48;
  int64_t batch = (isShort && tiles.stagedRows == tiles.rows ? 8 : 4) / (width > 4 ? 2 : 1);
  int64_t sums = tiles.stagedRows * tiles.columns / (tiles.waves() * target.waveSize);
  if (!kernel.getCell())
    batch = choices.refine("epilogue_batch", batch, {sums > 2 * width ? 2 : batch});
  return std::max<int64_t>(batch >> spillsOf(kernel), 1);
}

/// The order of blocks matters only if they do not all run at once.
int64_t ContractScheduler::pickBand(const Tiles &tiles, Choices &choices) const {
  int64_t down = llvm::divideCeilSigned(shape.rows, tiles.usedRows(shape));
  int64_t blocks = tiles.blocks(shape);
  SmallVector<int64_t> bands;
  if (blocks > target.processors && blocks > shape.batch * down)
    for (int64_t band : {1, 4, 8, 32})
      if (std::min(band, down) != std::min(kUsualBand, down) && (band > 1 || down <= 8))
        bands.push_back(band);
  return choices.refine("band", kUsualBand, bands);
}

/// Lanes of a cell lie along its columns. A tall cell takes more only if threads would idle.
Parameters ContractScheduler::cellParameters(const Tiles &tiles, Choices &choices) const {
  int64_t cellWidth = std::gcd(shape.cellColumns, 4);
  int64_t vectors = static_cast<int64_t>(shape.cellRows) * shape.cellColumns / cellWidth;
  int64_t cells = static_cast<int64_t>(tiles.stagedRows / shape.cellRows) *
                  (tiles.usedColumns(shape) / shape.cellColumns) * tiles.patch.runs;
  int64_t lanes = std::max<int64_t>(shape.cellColumns / (shape.cellColumns <= 32 ? 4 : 16),
                                    int64_t{tiles.waves()} * target.waveSize / cells);
  int64_t most = std::min<int64_t>(powerOfTwoAbove(vectors), target.waveSize);
  lanes = std::min(powerOfTwoAbove(lanes), most);
  lanes = choices.refine("cell_lanes", lanes,
                         {std::max<int64_t>(lanes / 2, 1), std::min(2 * lanes, most)});
  return {{"width", cellWidth},
          {"interleave", 1},
          {"cell_lanes", lanes},
          {"cell_keep", vectors * cellWidth <= 16 * lanes ? 2 : 0}};
}

SmallVector<AxisWalk, 3> ContractScheduler::walksOf(const Tiles &tiles) const {
  int64_t image = tiles.patch.rowLength * tiles.patch.imageRows;
  return {{.axis = 0},
          {.axis = 1, .span = tiles.usedRows(shape), .granule = shape.cellRows * interleave},
          {.axis = 2,
           .span = image != 0 ? image : tiles.usedColumns(shape),
           .granule = image != 0 ? image : shape.cellColumns * width,
           .onlyShortens = MatmulOp(matmul).getWindow().has_value()}};
}

Schedule ContractScheduler::run(const Tiles &tiles, Choices &choices) {
  Schedule schedule{{{"unit", static_cast<int64_t>(tiles.unit)},
                     {"tile_rows", tiles.rows},
                     {"tile_columns", tiles.columns},
                     {"tile_chunks", tiles.chunks},
                     {"waves_down", tiles.wavesDown},
                     {"waves_across", tiles.wavesAcross},
                     {"stages", tiles.stages},
                     {"async", tiles.isAsync},
                     {"residents", tiles.residents},
                     {"staged_rows", tiles.stagedRows},
                     {"lds_bytes", tiles.ldsBytes},
                     {"batch", pickBatch(tiles, choices)},
                     {"lhs_run", runOf(lhs, tiles, tiles.rows)},
                     {"rhs_run", runOf(rhs, tiles, tiles.columns)},
                     {"lhs_reused", lhs.isReused},
                     {"rhs_reused", rhs.isReused},
                     {"row_length", tiles.patch.rowLength},
                     {"image_rows", tiles.patch.imageRows},
                     {"runs", tiles.patch.runs}},
                    static_cast<int64_t>(tiles.waves()) * target.waveSize,
                    tiles.blocks(shape)};
  Parameters &parameters = schedule.parameters;
  if (matmul.getFresh())
    parameters.append({{"stage_taps", tiles.stageTaps},
                       {"operand_batch", tiles.operandBatch},
                       {"patch_rows", tiles.patch.rows},
                       {"slots", tiles.patch.slots},
                       {"lead", tiles.patch.lead},
                       {"first_tap", tiles.patch.firstTap},
                       {"line_pitch", tiles.patch.linePitch},
                       {"line_length", tiles.patch.lineLength},
                       {"phases", tiles.patch.phases}});
  if (tiles.unit == MatrixUnit::Window)
    parameters.push_back({"unrolled", tiles.isUnrolled});
  if (tiles.unit == MatrixUnit::Group)
    parameters.push_back({"group_columns", tiles.groupColumns});
  if (int64_t band = pickBand(tiles, choices); band != kUsualBand)
    parameters.push_back({"band", band});
  parameters.push_back({"stored_run", interleave == 1 ? storedRun(kernel, width) : 1});
  if (kernel.getCell())
    parameters.append(cellParameters(tiles, choices));
  else
    parameters.append({{"interleave", interleave},
                       {"width", std::gcd(width, tiles.patch.rowLength * interleave)}});

  schedule.walks = walksOf(tiles);
  schedule.usesGroupMatrix = tiles.unit == MatrixUnit::Group;
  schedule.model = [&target = target, shape = shape, tiles](int64_t residents) {
    Tiles actual = tiles;
    actual.residents = residents > 0 ? static_cast<int>(residents) : tiles.residents;
    return modelSeconds(target, shape, actual);
  };
  return schedule;
}

} // namespace

void scheduleContract(KernelOp kernel, const Target &target, Space &space) {
  ContractScheduler scheduler(kernel, target);
  Tiles best = chooseTiles(target, scheduler.shape);
  if (best.rows == 0)
    return;
  std::vector<Tiles> rows = space.rowsOf(
      best, [&] { return listTiles(target, scheduler.shape); }, kMostTiles, likenessOf);
  space.explore(kMostPoints, [&](Choices &choices) {
    return scheduler.run(choices.pickRow(rows, describe), choices);
  });
}

} // namespace rx
