#pragma once

#include "../schedule/Space.h"

namespace rx {

/// For each axis of a kernel's domain, the least share of it that is live.
SmallVector<double> leastSharesOf(KernelOp kernel);

/// Has a scheduled kernel visit just the live points of its domain, along the axes of `walks`.
void shrinkGrid(KernelOp kernel, int64_t blocks, ArrayRef<AxisWalk> walks);

} // namespace rx
