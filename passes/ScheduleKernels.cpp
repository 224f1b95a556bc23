#include "contract/Tiles.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Cost.h"
#include "rx/Analysis/Relayout.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_SCHEDULEKERNELSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

using llvm::divideCeilSigned;

constexpr int64_t kThreads = 256, kMaxThreads = 1024;
/// Registers per thread that may hold a row between sweeps.
constexpr int64_t kKeptRegisters = 64;

/// The schedule's names are those of the skeleton's configuration, in codegen/device/skeletons.
struct Schedule {
  SmallVector<std::pair<StringRef, int64_t>> parameters;
  int64_t threads = kThreads, blocks = 0;
};

int64_t powerOfTwoAbove(int64_t n) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(n, 1)));
}

/// The elements per access: up to 16 bytes of the narrowest result, and a divisor of `count`.
int64_t vectorWidth(KernelOp kernel, int64_t count) {
  bool storesHalves =
      llvm::any_of(kernel.getResults(), [](Value result) { return elementOf(result).isF16(); });
  return std::gcd(count, storesHalves ? 8 : 4);
}

/// The bytes that `accesses` read from neighbouring addresses as `axis` of the domain advances.
/// A short run of another stride may come first, as in a packed operand.
int64_t bytesContiguousAlong(ArrayRef<Access> accesses, ArrayRef<int64_t> domain, size_t axis) {
  int64_t bytes = 0;
  for (const Access &access : accesses) {
    Shape point(domain.size(), 0);
    int64_t first = evaluateAt(access.offset, point);
    for (int64_t step : {1, 8}) {
      point[axis] = step;
      int64_t distance = step < domain[axis] ? evaluateAt(access.offset, point) - first : 0;
      if (distance != 0 && std::abs(distance) <= 2) {
        bytes += bytesOf(access.buffer);
        break;
      }
    }
  }
  return bytes;
}

AffineExpr offsetOfResult(KernelOp kernel, OpResult result) {
  AffineMap place = cast<AffineMapAttr>(kernel.getPlaces()[result.getResultNumber()]).getValue();
  return linearize(kernel.getContext(), place.getResults(), shapeOf(result));
}

/// Whether the vectors of neighbouring rows are neighbours in a result, as in a packed operand.
bool storesAcrossRows(KernelOp kernel, int64_t width) {
  return kernel.getDomain()[1] > width && llvm::any_of(kernel.getResults(), [&](OpResult result) {
           AffineExpr offset = offsetOfResult(kernel, result);
           return countOf(result) > kernel.getDomain()[0] &&
                  evaluateAt(offset, {1, 0}) - evaluateAt(offset, {0, 0}) == width;
         });
}

Schedule scheduleMap(KernelOp kernel, const Target &target) {
  // Where each element is a reduction, threads matter more than wide stores.
  int64_t count = kernel.getDomain()[0];
  bool isLarge = count >= target.processors * kThreads * 64;
  bool reduces = !kernel.getBody()->getOps<ReduceOp>().empty();
  int64_t width = reduces && !isLarge ? 1 : vectorWidth(kernel, count);
  // Narrow accesses need more of them in flight.
  int64_t unroll = isLarge && !reduces ? std::max<int64_t>(4 / width, 1) : 1;
  return {{{"width", width}, {"unroll", unroll}},
          kThreads,
          divideCeilSigned(count, width * unroll * kThreads)};
}

Schedule scheduleReduce(KernelOp kernel, const Target &target) {
  int64_t rows = kernel.getDomain()[0], columns = kernel.getDomain()[1];
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  SmallVector<Access> reads;
  for (auto reduce : kernel.getBody()->getOps<ReduceOp>())
    if (auto place = reduce->getAttrOfType<AffineMapAttr>(kPlaceAttr))
      reads.append(
          collectAccesses(reduce.getSource(), Indices(place.getValue().getResults()), simplifier));
  bool acrossRows = bytesContiguousAlong(reads, kernel.getDomain(), 0) >
                    bytesContiguousAlong(reads, kernel.getDomain(), 1);

  // Four vectors a thread keep enough loads in flight; spread thinner only to fill the GPU.
  int64_t width = vectorWidth(kernel, columns), vectors = columns / width;
  int64_t lanesToFill = divideCeilSigned(target.processors * kMaxThreads, rows);
  int64_t lanes =
      std::min(powerOfTwoAbove(vectors), std::max(powerOfTwoAbove(divideCeilSigned(columns, 16)),
                                                  powerOfTwoAbove(lanesToFill)));
  int64_t rowLanes = 1;
  if (acrossRows) {
    rowLanes = std::min<int64_t>(powerOfTwoAbove(rows), 32);
    lanes = std::min({lanes, kMaxThreads / rowLanes,
                      std::max(powerOfTwoAbove(lanesToFill), powerOfTwoAbove(columns / 32))});
  } else if (storesAcrossRows(kernel, width)) {
    // Whole sectors are stored only if neighbouring rows share a wave.
    acrossRows = true;
    rowLanes = std::min<int64_t>(powerOfTwoAbove(rows), rows >= 4 * target.processors ? 4 : 2);
    lanes = std::min(lanes, 2 * kThreads / rowLanes);
  } else if (columns > kThreads * 32 && columns <= kMaxThreads * 32) {
    lanes = powerOfTwoAbove(divideCeilSigned(columns, 32));
  } else {
    lanes = std::min(lanes, std::clamp(powerOfTwoAbove(lanesToFill), kThreads, kMaxThreads));
  }
  rowLanes = std::max(rowLanes, kThreads / lanes);
  int64_t perThread = divideCeilSigned(vectors, lanes) * width, threads = rowLanes * lanes;
  int64_t keep = (threads == kMaxThreads ? kKeptRegisters / 2 : kKeptRegisters) / perThread;
  return {{{"width", width},
           {"row_lanes", rowLanes},
           {"column_lanes", lanes},
           {"across_rows", acrossRows},
           {"keep", keep}},
          threads,
          divideCeilSigned(rows, rowLanes)};
}

/// How many neighbouring lanes load neighbouring rows of `operand`: all where rows are contiguous
/// in memory, and otherwise just enough for conflict-free LDS writes.
int64_t loadRun(Value operand, int64_t tileRows) {
  IndexSimplifier simplifier(operand.getContext(), shapeOf(operand));
  Indices identity(AffineMap::getMultiDimIdentityMap(3, operand.getContext()).getResults());
  int64_t chunk = 16 / bytesOf(elementOf(operand));
  for (const Access &access : collectAccesses(operand, identity, simplifier))
    if (std::abs(evaluateAt(access.offset, {0, 1, 0}) - evaluateAt(access.offset, {0, 0, 0})) <=
        2 * chunk)
      return tileRows;
  return 8;
}

/// Rows whose elements alternate in memory, as the phases of a transposed convolution do, are
/// stored together as a cell.
void interleaveRows(KernelOp kernel) {
  AffineExpr offset = offsetOfResult(kernel, kernel->getResult(0));
  int64_t first = evaluateAt(offset, {0, 0, 0}), rows = evaluateAt(offset, {0, 0, 1}) - first;
  if (!kernel.getCell() && rows > 1 && rows <= 4 && kernel.getDomain()[1] % rows == 0 &&
      evaluateAt(offset, {0, 1, 0}) == first + 1)
    kernel.setCell(ArrayRef<int64_t>{rows, 1});
}

/// The widest vector of columns that every result stores whole.
int64_t storedWidth(KernelOp kernel) {
  ArrayRef<int64_t> domain = kernel.getDomain();
  AffineExpr column = getAffineDimExpr(2, kernel.getContext());
  int64_t width = std::gcd(domain[2], 4);
  for (OpResult result : kernel.getResults())
    for (; width > 1; width /= 2) {
      IndexSimplifier simplifier(kernel.getContext(), {domain[0], domain[1], domain[2] / width});
      AffineExpr lane = simplifier.addDimension({0, width - 1});
      if (firstOfVector(offsetOfResult(kernel, result).replace(column, column * width + lane), lane,
                        width, simplifier))
        break;
    }
  return width;
}

/// Whether `operand` reads elements more than once, as overlapping windows do.
bool isReused(Value operand) {
  auto view = operand.getDefiningOp<ViewOp>();
  return view && countOf(view) >= 2 * countOf(view.getSource());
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
  return isShort && tiles.stagedRows == tiles.rows ? 8 : 4;
}

Schedule scheduleContract(KernelOp kernel, const Target &target) {
  MatmulOp matmul = *kernel.getBody()->getOps<MatmulOp>().begin();
  Value lhs = matmul.getLhs()[0], rhs = matmul.getRhs()[0];
  ArrayRef<int64_t> domain = kernel.getDomain();
  bool reduces = kernel.getCell().has_value();
  interleaveRows(kernel);
  MatmulShape shape{.batch = domain[0],
                    .rows = domain[1],
                    .columns = domain[2],
                    .depth = shapeOf(lhs)[2],
                    .elementBytes = static_cast<int>(bytesOf(elementOf(lhs))),
                    .planes = static_cast<int>(matmul.getLhs().size()),
                    .slides = isReused(rhs),
                    .epilogueCost = epilogueCost(matmul)};
  if (kernel.getCell()) {
    shape.cellRows = static_cast<int>((*kernel.getCell())[0]);
    shape.cellColumns = static_cast<int>((*kernel.getCell())[1]);
  }
  Tiles tiles = chooseTiles(target, shape);
  int64_t threads = static_cast<int64_t>(tiles.waves()) * target.waveSize;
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
                     {"lhs_run", loadRun(lhs, tiles.rows)},
                     {"rhs_run", loadRun(rhs, tiles.columns)},
                     {"lhs_reused", isReused(lhs)},
                     {"rhs_reused", isReused(rhs)}},
                    threads,
                    tiles.blocks(shape)};
  if (tiles.unit == MatrixUnit::Group)
    schedule.parameters.push_back({"group_columns", tiles.columns / tiles.wavesAcross});
  if (!kernel.getCell()) {
    schedule.parameters.push_back({"width", storedWidth(kernel)});
    return schedule;
  }

  // Lanes of a cell lie along its columns, or along the rows that it interleaves. A cell that is
  // long and thin takes more only if threads would idle.
  int64_t width = std::gcd(shape.cellColumns, 4), usedColumns = tiles.usedColumns(shape);
  int64_t vectors = static_cast<int64_t>(shape.cellRows) * shape.cellColumns / width;
  int64_t cells = tiles.stagedRows / shape.cellRows * (usedColumns / shape.cellColumns);
  int64_t lanes = reduces ? std::max(width == 4 ? std::min<int64_t>(shape.cellColumns / 4, 8) : 1,
                                     threads / cells)
                          : shape.cellRows;
  lanes = std::min<int64_t>({powerOfTwoAbove(lanes), powerOfTwoAbove(vectors), target.waveSize});
  schedule.parameters.append({{"width", std::gcd(std::gcd(domain[2], usedColumns), 4)},
                              {"cell_width", width},
                              {"cell_lanes", lanes},
                              {"cell_keep", vectors * width <= 16 * lanes ? 2 : 0}});
  return schedule;
}

struct ScheduleKernels : impl::ScheduleKernelsPassBase<ScheduleKernels> {
  void runOnOperation() override {
    const Target &target = targetOf(getOperation());
    Builder builder(&getContext());
    getOperation()->setAttr(kTargetAttr, builder.getStringAttr(target.name));
    getOperation().walk([&](KernelOp kernel) {
      Schedule schedule = kernel.getSkeleton() == Skeleton::Map ? scheduleMap(kernel, target)
                          : kernel.getSkeleton() == Skeleton::Reduce
                              ? scheduleReduce(kernel, target)
                              : scheduleContract(kernel, target);
      NamedAttrList parameters;
      for (auto [name, value] : schedule.parameters)
        parameters.set(name, builder.getI64IntegerAttr(value));
      kernel.setScheduleAttr(parameters.getDictionary(&getContext()));
      kernel.setThreads(schedule.threads);
      kernel.setGridAttr(ExtentsAttr::fixed(&getContext(), schedule.blocks));
    });
  }
};

} // namespace
} // namespace rx
