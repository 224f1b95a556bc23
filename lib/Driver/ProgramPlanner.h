#pragma once

#include "rx/IR/Control.h"
#include "rx/Runtime/Package.h"

namespace rx {

/// The number of the dimension of that name in `dimensions`, to which it is added if it is new.
int64_t findOrAdd(std::vector<Dimension> &dimensions, const Dimension &dimension);

/// Appends the launches of a function, given the buffers of its arguments and results. The
/// function's own buffers start at the start of the arena.
using PlanCall = function_ref<Result<>(func::FuncOp, ArrayRef<BufferSlice> arguments,
                                       ArrayRef<BufferSlice> results, Steps &)>;

/// The routine of `@main`: its calls, branches and loops, and then the reading of its sizes. What
/// passes between calls lies in the arena, after the `scratchBytes` that any one of them needs.
Result<Routine> planProgram(FunctionOpInterface main, int64_t scratchBytes,
                            std::vector<Dimension> &dimensions, PlanCall planCall);

} // namespace rx
