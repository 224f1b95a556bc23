#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// Arithmetic operations that one op does, counting a multiply-add as 2. For a kernel, its body's.
int64_t flopsOf(Operation *op);

/// Roughly the instructions that one element of `op` takes, given its operands.
int64_t instructionsOf(Operation *op);

/// The bytes that a kernel must move: what it reads of each input and stores of each result, once.
int64_t trafficOf(KernelOp kernel);

} // namespace rx
