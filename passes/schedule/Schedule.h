#pragma once

#include "Space.h"
#include "rx/IR/Builder.h"

namespace rx {

inline int64_t powerOfTwoAbove(int64_t n) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(n, 1)));
}

/// Where a point of the domain lies in `result`.
inline AffineExpr offsetOfResult(KernelOp kernel, OpResult result) {
  AffineMap place = cast<AffineMapAttr>(kernel.getPlaces()[result.getResultNumber()]).getValue();
  return linearize(kernel.getContext(), place.getResults(), shapeOf(result));
}

inline constexpr int64_t kThreads = 256, kMaxThreads = 1024;

/// The elements per access: up to 16 bytes of the narrowest result, and a divisor of `count`.
int64_t vectorWidth(KernelOp kernel, int64_t count);

/// Whether a power of two is whole waves on every target, and not too many.
inline bool isBlockSize(int64_t threads) { return threads >= 64 && threads <= kMaxThreads; }

inline int64_t pickThreads(Choices &choices, int64_t preferred = kThreads) {
  return choices.pick("threads", preferred, {kThreads / 2, kThreads, 2 * kThreads});
}

/// The parameters of skeletons/map.h.
struct FlatMap {
  int64_t threads = kThreads, width = 1, unroll = 1, laps = 1;
};

/// Where each vector takes `loads` visits to memory.
Schedule flatSchedule(KernelOp kernel, const Target &target, const FlatMap &map, int64_t loads);

// Each of these explores `space`, which stays empty if nothing fits.
void scheduleMap(KernelOp kernel, const Target &target, Space &space);
void scheduleReduce(KernelOp kernel, const Target &target, Space &space);
void scheduleScan(KernelOp kernel, const Target &target, Space &space);
void scheduleAttention(KernelOp kernel, const Target &target, Space &space);
void scheduleRecurrence(KernelOp kernel, const Target &target, Space &space);
void scheduleIndexed(KernelOp kernel, const Target &target, Space &space);
void scheduleContract(KernelOp kernel, const Target &target, Space &space);

} // namespace rx
