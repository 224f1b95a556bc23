#pragma once

#include "rx/IR/Builder.h"

namespace rx {

/// The schedule's names are those of the skeleton's configuration, in codegen/device/skeletons.
struct Schedule {
  SmallVector<std::pair<StringRef, int64_t>> parameters;
  int64_t threads = 0, blocks = 0;
};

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

/// Tiles for a map that slides a window or transposes, if they beat vectors of `flatWidth`.
std::optional<Schedule> scheduleStencil(KernelOp kernel, const Target &target, int64_t flatWidth);
Schedule scheduleMap(KernelOp kernel, const Target &target);
Schedule scheduleReduce(KernelOp kernel, const Target &target);
Schedule scheduleScan(KernelOp kernel, const Target &target);
/// Has no threads if no tiles fit.
Schedule scheduleAttention(KernelOp kernel, const Target &target);
Schedule scheduleRecurrence(KernelOp kernel, const Target &target);
Schedule scheduleIndexed(KernelOp kernel, const Target &target);
Schedule scheduleContract(KernelOp kernel, const Target &target);

} // namespace rx
