#include "Schedule.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_SCHEDULEKERNELSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

using llvm::divideCeilSigned;

constexpr int64_t kThreads = 256, kMaxThreads = 1024;
/// Registers per thread that may hold a row between sweeps.
constexpr int64_t kKeptRegisters = 64;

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
