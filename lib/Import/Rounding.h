// A 16-bit float is held as f32, and rounds only where something needs it to.
#pragma once

#include "Node.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rx::import {

/// Notes for `roundWhereMade` that the model has `output` in 16 bits, if it does.
void markIfNarrow(const TypedValue &output);

/// A tensor that one reader rounds, or that a norm reads, is rounded for all its readers by the op
/// that makes it. So it can be stored once, in 16 bits. Removes the notes.
void roundWhereMade(func::FuncOp function);

} // namespace rx::import
