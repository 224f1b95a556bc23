#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// Only the GPU's compiler knows what registers a kernel takes. This attribute counts how often it
/// has spilled a kernel to scratch memory, and each time scheduling leaves it more room.
inline constexpr StringLiteral kSpillsAttr = "rx.spills";

inline int spillsOf(KernelOp kernel) {
  constexpr int64_t kMost = 16;
  auto spills = kernel->getAttrOfType<IntegerAttr>(kSpillsAttr);
  return spills ? static_cast<int>(std::clamp<int64_t>(spills.getInt(), 0, kMost)) : 0;
}

/// What a schedule adds to its estimate of a thread's registers.
inline int spareRegistersOf(KernelOp kernel) { return 24 * spillsOf(kernel); }

} // namespace rx
