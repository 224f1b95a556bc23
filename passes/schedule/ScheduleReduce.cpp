#include "Schedule.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Rows.h"
#include "rx/IR/Overlay.h"
#include "rx/IR/Scan.h"
#include "rx/Passes/Spills.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// Registers per thread that may hold a row between sweeps.
constexpr int64_t kKeptRegisters = 64;
/// About how many more it needs to compute with.
constexpr int64_t kWorkingRegisters = 32;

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

/// Whether the vectors of neighbouring rows are neighbours in a result, as in a packed operand.
bool storesAcrossRows(KernelOp kernel, int64_t width) {
  return kernel.getDomain()[1] > width && llvm::any_of(kernel.getResults(), [&](OpResult result) {
           AffineExpr offset = offsetOfResult(kernel, result);
           return countOf(storedIn(result)) > kernel.getDomain()[0] &&
                  evaluateAt(offset, {1, 0}) - evaluateAt(offset, {0, 0}) == width;
         });
}

/// Whether neighbouring threads should take neighbouring rows, rather than columns.
bool readsAcrossRows(ArrayRef<Access> reads, KernelOp kernel) {
  return bytesContiguousAlong(reads, kernel.getDomain(), 0) >
         bytesContiguousAlong(reads, kernel.getDomain(), 1);
}

/// Whether `kernel` goes over its row again once it has a total.
bool sweepsAgain(KernelOp kernel) {
  DenseSet<Value> fromTotals;
  for (Operation &op : kernel.getBody()->without_terminator()) {
    bool readsTotal =
        llvm::any_of(op.getOperands(), [&](Value operand) { return fromTotals.contains(operand); });
    if (readsTotal && countOf(op.getResult(0)) == countOf(kernel.getDomain()))
      return true;
    if (readsTotal || isAnchor(&op))
      fromTotals.insert(op.getResult(0));
  }
  return false;
}

/// A team of blocks for each row, if it takes one to read the row only once.
std::optional<Schedule> scheduleTeam(KernelOp kernel, const Target &target, int64_t width) {
  int64_t rows = kernel.getDomain()[0], columns = kernel.getDomain()[1];
  bool postsWords = llvm::all_of(kernel.getBody()->getOps<ReduceOp>(), [](ReduceOp reduce) {
    return !isAnchor(reduce) || bytesOf(elementOf(reduce)) == 4;
  });
  if (columns <= kLongestBlockRow || columns > kLongestTeamRow || !postsWords ||
      (fillsGpu(rows, target) && !sweepsAgain(kernel)))
    return std::nullopt;
  // Blocks stand still while they exchange, so speed grows with how much of the rows is on chip.
  // Where LDS is about as large as the registers, it takes half.
  bool parks = target.ldsBytes > 2 * target.registersPerProcessor;
  int64_t share = parks ? kLongestTeamShare * 3 / 2 : kLongestTeamShare;
  int64_t toFill = std::min(divideCeilSigned(target.processors, rows), columns / (kThreads * 16));
  int64_t team = std::min(powerOfTwoAbove(std::max(divideCeilSigned(columns, share), toFill)),
                          parks ? kLargestTeam / 2 : kLargestTeam);
  int64_t slots = divideCeilSigned(columns / width, team * kThreads), perThread = slots * width;
  int64_t parked = parks ? slots / 2 * width : 0;
  // A team must fit its processors. Asking for more residents than that could spill on AMD.
  int64_t residents = divideCeilSigned(team, kTeamProcessors);
  if (!target.isAmd)
    residents = std::max<int64_t>(
        target.registersPerProcessor / kThreads / (perThread - parked + kWorkingRegisters), 3);
  return Schedule{{{"width", width},
                   {"row_lanes", 1},
                   {"column_lanes", kThreads},
                   {"across_rows", 0},
                   {"keep", std::max<int64_t>(1, kKeptRegisters / 2 / perThread)},
                   {"team", team},
                   {"parked_bytes", parked * sizeof(float)},
                   {"residents", residents}},
                  kThreads,
                  rows * team};
}

/// A smaller block may give each thread more registers.
int64_t lanesAfterSpills(KernelOp kernel, int64_t rowLanes, int64_t lanes) {
  int64_t threads = std::max(kMaxThreads >> spillsOf(kernel), kThreads);
  return std::min(lanes, std::max<int64_t>(threads / rowLanes, 1));
}

} // namespace

Schedule scheduleScan(KernelOp kernel, const Target &target) {
  ScanOp scan = *kernel.getBody()->getOps<ScanOp>().begin();
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  SmallVector<Access> accesses = collectAccesses(scan.getSource(), scan.getPlace(), simplifier);
  int64_t length = scan.getLength(), columns = scan.getExtent();
  int64_t rows = kernel.getDomain()[0] * divideCeilSigned(columns, length);
  int64_t width = vectorWidth(kernel, std::gcd(columns, length)), vectors = length / width;
  int64_t lanesToFill = powerOfTwoAbove(divideCeilSigned(target.processors * kMaxThreads, rows));
  bool acrossRows = readsAcrossRows(accesses, kernel) ||
                    countOf(shapeOf(scan).drop_front(scan.getAxis() + 1)) >= 8;

  int64_t rowLanes = acrossRows ? std::min<int64_t>(powerOfTwoAbove(rows), 32) : 1;
  int64_t wanted = acrossRows ? 1 : std::clamp<int64_t>(powerOfTwoAbove(length / 16), 8, kThreads);
  int64_t lanes =
      std::min({powerOfTwoAbove(vectors), std::max(wanted, lanesToFill), kMaxThreads / rowLanes});
  lanes = lanesAfterSpills(kernel, rowLanes, lanes);
  rowLanes = std::max(rowLanes, kThreads / lanes);
  return {{{"width", width},
           {"row_lanes", rowLanes},
           {"column_lanes", lanes},
           {"across_rows", acrossRows},
           {"unroll", std::min(divideCeilSigned(vectors, lanes), 16 / width)}},
          rowLanes * lanes,
          divideCeilSigned(rows, rowLanes)};
}

Schedule scheduleReduce(KernelOp kernel, const Target &target) {
  int64_t rows = kernel.getDomain()[0], columns = kernel.getDomain()[1];
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  SmallVector<Access> reads;
  for (auto reduce : kernel.getBody()->getOps<ReduceOp>())
    if (auto place = reduce->getAttrOfType<AffineMapAttr>(kPlaceAttr))
      reads.append(
          collectAccesses(reduce.getSource(), Indices(place.getValue().getResults()), simplifier));
  bool acrossRows = readsAcrossRows(reads, kernel);

  // Four vectors a thread keep enough loads in flight; spread thinner only to fill the GPU.
  int64_t width = vectorWidth(kernel, columns), vectors = columns / width;
  if (!acrossRows && !storesAcrossRows(kernel, width))
    if (std::optional<Schedule> team = scheduleTeam(kernel, target, width))
      return *team;
  int64_t lanesToFill = divideCeilSigned(target.processors * kMaxThreads, rows);
  int64_t lanes =
      std::min(powerOfTwoAbove(vectors), std::max(powerOfTwoAbove(divideCeilSigned(columns, 16)),
                                                  powerOfTwoAbove(lanesToFill)));
  int64_t rowLanes = 1;
  if (acrossRows) {
    // A longer run of rows wastes less at its ends, which need not be aligned.
    bool isAmple =
        rows >= target.processors * 256 * 8 && columns > kKeptRegisters && !sweepsAgain(kernel);
    // Few blocks with many loads each go through memory in better order than many with few.
    if (isAmple) {
      width = std::gcd(columns, 8);
      vectors = columns / width;
    }
    rowLanes = std::min<int64_t>(powerOfTwoAbove(rows), isAmple ? 256 : 32);
    lanes = std::min({lanes, kMaxThreads / rowLanes,
                      std::max(powerOfTwoAbove(lanesToFill), powerOfTwoAbove(columns / 32))});
  } else if (storesAcrossRows(kernel, width)) {
    // Whole sectors are stored only if neighbouring rows share a wave.
    acrossRows = true;
    rowLanes = std::min<int64_t>(powerOfTwoAbove(rows), rows >= 4 * target.processors ? 4 : 2);
    lanes = std::min(lanes, 2 * kThreads / rowLanes);
  } else if (columns > kThreads * 32 && columns <= kLongestBlockRow) {
    lanes = powerOfTwoAbove(divideCeilSigned(columns, 32));
  } else {
    lanes = std::min(lanes, std::clamp(powerOfTwoAbove(lanesToFill), kThreads, kMaxThreads));
  }
  lanes = lanesAfterSpills(kernel, rowLanes, lanes);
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

} // namespace rx
