#pragma once

#include "../schedule/Space.h"

namespace rx {

/// Has a scheduled kernel visit just the live points of its domain, along the axes of `walks`.
void shrinkGrid(KernelOp kernel, int64_t blocks, ArrayRef<AxisWalk> walks);

} // namespace rx
