#pragma once

#include "rx/IR/Ops.h"
#include "rx/Passes/Pipeline.h"
#include "rx/Tune/Candidate.h"

namespace rx {

/// A dictionary of integers, on an `rx.contract` or on an `rx.kernel` that has no schedule yet. It
/// selects the first point of the op's space that has those values, and it is an error if none has.
inline constexpr StringLiteral kConfigAttr = "rx.config";

void setConfig(Operation *op, const Config &config);

/// The schedules worth trying: what no config gives, then the others from the best modelled. All
/// read and write the same buffers. Empty if nothing fits the target.
std::vector<Candidate> spaceOf(KernelOp unscheduled, const Target &target);

/// Likewise the lowerings of a contraction, in the IR that `LowerContractions` receives.
std::vector<Candidate> spaceOf(ContractOp op, const PipelineOptions &options);

/// How many blocks of `threads`, each with that many `registers`, fit a processor. At least 1.
int64_t residentBlocks(const Target &target, int64_t threads, int64_t registers, int64_t ldsBytes);

/// The modelled time of a point of the kernel's space, if `residents` blocks fit a processor.
double modelledSeconds(KernelOp unscheduled, const Target &target, const Config &config,
                       int64_t residents);

} // namespace rx
