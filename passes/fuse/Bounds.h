#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// Stores values where fusing on would make a kernel's indices or its list of arguments too long.
void boundKernels(func::FuncOp function);

} // namespace rx
