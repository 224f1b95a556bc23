#pragma once

#include "rx/IR/Ops.h"

#define GET_OP_CLASSES
#include "rx/IR/Control.h.inc"

namespace rx {

/// On a result of `@main` that is no output, but a size that the runtime reads back: its
/// `#rx.dimension`. These results come last.
inline constexpr StringLiteral kSizeAttr = "rx.size";
/// On an output whose shape depends on such sizes: its `#rx.extents`. Its elements lie row-major
/// at that shape, at the start of the result.
inline constexpr StringLiteral kTrueShapeAttr = "rx.true_shape";
/// On a gather whose only purpose is to fail the run: what that means.
inline constexpr StringLiteral kCheckAttr = "rx.check";
/// On a function that may never run, and gathers from weights: that cannot be done at load.
inline constexpr StringLiteral kConditionalAttr = "rx.conditional";

/// A `func.func` or an `rx.program`. Null if the module has neither.
FunctionOpInterface mainOf(ModuleOp module);

/// How many results of `main` are outputs.
unsigned outputCountOf(FunctionOpInterface main);

/// The function that `call` runs.
func::FuncOp calleeOf(func::CallOp call);

} // namespace rx
