// What follows for the skeletons from a target's description.
#pragma once

#include "rx/Support/Target.h"

namespace rx {

/// CDNA's matrix instruction, which also takes fp32.
constexpr bool hasMfma(const Target &target) { return target.isAmd && target.waveSize == 64; }

/// RDNA's, which leaves fp32 to FMAs.
constexpr bool hasWmma(const Target &target) { return target.isAmd && !hasMfma(target); }

/// Whether main loops are `PacedSums`, which hold few operands at a time.
constexpr bool pacesSums(const Target &target) { return hasMfma(target); }

/// Whether a wave's reads of an operand in LDS would conflict if its rows were padded.
constexpr bool needsUnpaddedLds(const Target &target) { return hasMfma(target); }

/// CDNA passes a wave through 16 lanes.
constexpr int clocksPerInstruction(const Target &target) { return hasMfma(target) ? 4 : 1; }

/// The LDS that each of `residents` blocks may use. NVIDIA's driver keeps 1 KiB beside each.
constexpr int64_t ldsBudget(const Target &target, int64_t residents) {
  return target.ldsBytes / residents - (target.isAmd ? 0 : 1024);
}

} // namespace rx
