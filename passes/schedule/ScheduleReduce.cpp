#include "Schedule.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/IR/Overlay.h"
#include "rx/IR/Scan.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// Registers per thread that may hold a row between sweeps.
constexpr int64_t kKeptRegisters = 64;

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

} // namespace rx
