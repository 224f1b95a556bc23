#pragma once

#include "Evaluator.h"

// The functors of contract and attention kernels, which all start with a batch and a row.
namespace rx {

/// Defines `name` with these further `parameters`, and all that `evaluator` has printed.
std::string defineFunctor(StringRef name, const Twine &parameters, Evaluator &evaluator);

/// [batch, row, a lane of `last`] in a tensor of `shape`.
Indices pointIn(Code &code, ArrayRef<int64_t> shape, StringRef last);

/// Likewise, where the skeleton counts just the live batches, and its rows along `rowAxis` of the
/// domain, if they lie along one.
Indices livePointIn(Evaluator &evaluator, ArrayRef<int64_t> shape, StringRef last,
                    std::optional<int64_t> rowAxis);

/// Defines `name`, which delivers a chunk of each of `planes` to a sink.
std::string emitOperand(KernelOp kernel, StringRef name, ValueRange planes, int64_t rowAxis);

/// Defines `fetch`, `finish` and `window` for the fresh operand of `matmul`.
std::string emitFreshOperand(KernelOp kernel, MatmulOp matmul);

} // namespace rx
