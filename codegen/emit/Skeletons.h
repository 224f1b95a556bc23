#pragma once

#include "Evaluator.h"
#include "rx/Analysis/Rows.h"

namespace rx {

/// What is particular to one skeleton in a kernel's text.
struct KernelText {
  /// The skeleton's files, under codegen/device.
  SmallVector<StringRef, 2> headers;
  /// Members of the configuration struct, besides the schedule.
  std::string config;
  /// Statements, which name that struct `Config`.
  std::string body;
  int64_t ldsBytes = 0, residents = 1;
  /// With slots, the kernel has the `exchange` and `fault` that a `Team` needs. No value passes
  /// between two aligned runs of `linkedBlocks`.
  int64_t exchangeSlots = 0, linkedBlocks = 1;
  /// Whether its main loop is of matrix instructions.
  bool usesMatrixUnit = false;

  void addExtent(StringRef name, int64_t extent) {
    config += llvm::formatv("static constexpr Index {0} = {1};\n", name, extent);
  }
};

/// As C++: how many points the skeleton visits along `axis`, which has a `constant` in `Config`.
inline std::string lengthOf(KernelOp kernel, int64_t axis, StringRef constant) {
  return liveExtentOf(kernel, axis).value_or(("Config::" + constant).str());
}

inline int64_t parameterOf(KernelOp kernel, StringRef name) {
  auto value = kernel.getScheduleAttr().getAs<IntegerAttr>(name);
  return value ? value.getInt() : 1;
}

/// The type of skeletons/wide_product.h that holds a product of `element`s.
inline StringRef wideTypeName(Type element) { return element.isF64() ? "WideF64" : "WideF32"; }

/// The bytes of a partial result of `op`, a reduce or a scan.
template <class Op>
int64_t partialBytesOf(Op op) {
  return bytesOf(elementOf(op)) * (multipliesFloats(op) ? 2 : 1);
}

/// The statements that run the reductions and stores of `kernel` on a `row` of the reduce skeleton,
/// which is at `point` of the domain. Each sweep opens with `prologue`.
std::string emitSweeps(KernelOp kernel, Evaluator &evaluator, const Indices &point, int64_t keep,
                       StringRef prologue);

KernelText emitMap(KernelOp kernel);
KernelText emitReduce(KernelOp kernel);
KernelText emitAttention(KernelOp kernel);
KernelText emitScan(KernelOp kernel);
KernelText emitRecurrence(KernelOp kernel);
KernelText emitIndexed(KernelOp kernel);
KernelText emitContract(KernelOp kernel);

} // namespace rx
