#include "Schedule.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"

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
           return countOf(result) > kernel.getDomain()[0] &&
                  evaluateAt(offset, {1, 0}) - evaluateAt(offset, {0, 0}) == width;
         });
}

} // namespace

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

} // namespace rx
