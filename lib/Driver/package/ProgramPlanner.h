#pragma once

#include "DimensionTable.h"
#include "rx/IR/Control.h"
#include "rx/Runtime/Package.h"

namespace rx {

/// Appends the launches of a function, given the buffers of its arguments and results. The
/// function's own buffers start at the start of the arena.
using PlanCall = function_ref<Result<>(func::FuncOp, ArrayRef<BufferSlice> arguments,
                                       ArrayRef<BufferSlice> results, Steps &)>;

/// The routine of `@main`: its calls, branches and loops, and then the reading of its sizes. What
/// passes between calls lies in the arena, after the `scratchBytes` that any one of them needs.
/// So do host sizes, which the setup writes with `sizesKernel`.
Result<Bucket> planProgram(FunctionOpInterface main, int64_t scratchBytes, int64_t sizesKernel,
                           DimensionTable &dimensions, PlanCall planCall);

} // namespace rx
