#include "../contract/Tiles.h"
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
  bool alternates = (rows == 2 || rows == 4) && kernel.getDomain()[1] % rows == 0 &&
                    evaluateAt(offset, {0, 1, 0}) == first + 1;
  return alternates ? rows : 1;
}

/// The widest vector along `rows` interleaved rows that every result stores whole.
int64_t storedWidth(KernelOp kernel, int64_t rows) {
  ArrayRef<int64_t> domain = kernel.getDomain();
  Indices at = TensorBuilder(kernel).dims(4);
  int64_t width = std::gcd(domain[2] * rows, 4);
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

/// How many vectors a thread finishes together. That takes registers, which are free once all sums
/// are staged, and lengthens the text.
int64_t epilogueBatch(KernelOp kernel, const Tiles &tiles) {
  bool isShort = kernel.getCell() || kernel.getBody()->getOperations().size() <= 48;
  return std::max((isShort && tiles.stagedRows == tiles.rows ? 8 : 4) >> spillsOf(kernel), 1);
}

} // namespace

Schedule scheduleContract(KernelOp kernel, const Target &target) {
  MatmulOp matmul = *kernel.getBody()->getOps<MatmulOp>().begin();
  Value lhs = matmul.getLhs()[0], rhs = matmul.getRhs()[0];
  Value fresh = matmul.getFresh();
  MatmulShape shape = MatmulShape::of(matmul, kernel.getCell().value_or(ArrayRef<int64_t>()));
  shape.slides = isReused(rhs);
  shape.epilogueCost = epilogueCost(matmul);
  shape.trafficBytes = usualTraffic(kernel, matmul);
  shape.spareRegisters = spareRegistersOf(kernel);
  shape.gathers = fresh && gathers(fresh);
  Tiles tiles = chooseTiles(target, shape);
  int64_t threads = static_cast<int64_t>(tiles.waves()) * target.waveSize;
  // A fresh chunk is 32 bytes, so eight rows of them would be eight requests to the cache. The
  // 64-lane targets' reads of LDS cannot take the padding that fewer rows need.
  int64_t freshRun = target.waveSize == 64 ? 8 : std::max(8 / tiles.chunks, 2);
  auto runOf = [&](Value operand, int64_t tileRows) -> int64_t {
    if (operand == fresh)
      return rowsAreNeighbours(operand) ? target.waveSize : freshRun;
    return rowsAreNeighbours(operand) ? tileRows : 8;
  };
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
                     {"batch", epilogueBatch(kernel, tiles)},
                     {"lhs_run", runOf(lhs, tiles.rows)},
                     {"rhs_run", runOf(rhs, tiles.columns)},
                     {"lhs_reused", isReused(lhs)},
                     {"rhs_reused", isReused(rhs)}},
                    threads,
                    tiles.blocks(shape)};
  schedule.parameters.append({{"row_length", tiles.patch.rowLength},
                              {"image_rows", tiles.patch.imageRows},
                              {"runs", tiles.patch.runs}});
  if (fresh)
    schedule.parameters.append({{"stage_taps", tiles.stageTaps},
                                {"operand_batch", tiles.operandBatch},
                                {"patch_rows", tiles.patch.rows},
                                {"slots", tiles.patch.slots},
                                {"lead", tiles.patch.lead},
                                {"first_tap", tiles.patch.firstTap},
                                {"line_pitch", tiles.patch.linePitch},
                                {"line_length", tiles.patch.lineLength},
                                {"phases", tiles.patch.phases}});
  if (tiles.unit == MatrixUnit::Window)
    schedule.parameters.push_back({"unrolled", tiles.isUnrolled});
  // AMD has no such instruction, so results must be able to tell these kernels apart.
  StringRef label = kernel.getLabel(), mark = "_wgmma";
  label.consume_back(mark);
  kernel.setLabel((label + (tiles.unit == MatrixUnit::Group ? mark : "")).str());
  if (tiles.unit == MatrixUnit::Group)
    schedule.parameters.push_back({"group_columns", tiles.groupColumns});
  if (!kernel.getCell()) {
    int64_t rows = interleavedRows(kernel);
    schedule.parameters.append(
        {{"interleave", rows},
         {"width", std::gcd(storedWidth(kernel, rows), tiles.patch.rowLength * rows)}});
    return schedule;
  }

  // Lanes of a cell lie along its columns. A tall cell takes more only if threads would idle.
  int64_t width = std::gcd(shape.cellColumns, 4), usedColumns = tiles.usedColumns(shape);
  int64_t vectors = static_cast<int64_t>(shape.cellRows) * shape.cellColumns / width;
  int64_t cells =
      tiles.stagedRows / shape.cellRows * (usedColumns / shape.cellColumns) * tiles.patch.runs;
  int64_t lanes = std::max<int64_t>(
      shape.cellColumns <= 32 ? shape.cellColumns / 4 : shape.cellColumns / 8, threads / cells);
  lanes = std::min<int64_t>({powerOfTwoAbove(lanes), powerOfTwoAbove(vectors), target.waveSize});
  schedule.parameters.append({{"width", width},
                              {"interleave", 1},
                              {"cell_lanes", lanes},
                              {"cell_keep", vectors * width <= 16 * lanes ? 2 : 0}});
  return schedule;
}

} // namespace rx
