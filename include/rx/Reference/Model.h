#pragma once

#include "rx/Reference/Reference.h"

namespace rx::reference {

/// Runs `@main` of an unscheduled module, with its branches and loops. The model's inputs and its
/// outputs have their true shapes. `run` decides the random numbers. Emits one diagnostic on
/// failure.
FailureOr<std::vector<Tensor>> evaluateModel(ModuleOp module, ArrayRef<Tensor> inputs,
                                             const Options &options = {}, int64_t run = 1);

} // namespace rx::reference
