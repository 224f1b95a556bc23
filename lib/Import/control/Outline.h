#pragma once

#include "rx/IR/Control.h"

namespace rx::import {

/// Erases the ops in `block` whose results nothing needs, at any depth.
void eraseUnusedOps(Block &block);

/// If `main` holds a branch or a loop, replaces it by an `rx.program`, and moves each stretch of
/// tensor work into a function. `main` must hold no unused op.
void outlineControl(func::FuncOp main);

} // namespace rx::import
