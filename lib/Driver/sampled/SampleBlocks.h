#pragma once

#include "../Workspace.h"
#include "rx/Runtime/Package.h"

namespace rx {

/// Runs a few blocks of each of an AMD program's kernels on the emulator, at full size, and
/// compares what they store with the kernel's IR. Prints a line for each kernel that passes, and
/// returns a summary or the first fault. `counts` adds a line on each kernel's memory traffic.
Result<std::string> checkSampledBlocks(Workspace &workspace, const Program &program, uint64_t seed,
                                       bool counts, std::ostream &out);

} // namespace rx
