#include "rx/Support/Target.h"

#include "rx/Support/Gpus.h"

namespace rx {

static constexpr Target withRates(Target target) {
  const Rates &rates = firstGpuOf(target.name)->typical;
  target.bytesPerSecond = rates.bytes;
  target.fp32PerSecond = rates.fp32;
  target.fp16PerSecond = rates.fp16;
  return target;
}

/// Not constant, so that a test can give a GPU fewer processors.
static constinit Target table[] = {
    withRates({.name = "gfx942",
               .header = "arch/gfx942.h",
               .waveSize = 64,
               .processors = 304,
               .registersPerProcessor = 128 << 10,
               .ldsBytes = 64 << 10,
               .splitsFp32 = true,
               .multipliesFnuz = true}),
    withRates({.name = "gfx950",
               .header = "arch/gfx950.h",
               .waveSize = 64,
               .processors = 256,
               .registersPerProcessor = 128 << 10,
               .ldsBytes = 160 << 10,
               .ldsBytesPerClock = 256,
               .splitsFp32 = true}),
    withRates({.name = "gfx1100",
               .header = "arch/gfx1100.h",
               .waveSize = 32,
               .processors = 48,
               .registersPerProcessor = 192 << 10,
               .ldsBytes = 64 << 10,
               .repeatsOperands = true}),
    withRates({.name = "gfx1201",
               .header = "arch/gfx1201.h",
               .waveSize = 32,
               .processors = 32,
               .teamProcessors = 24,
               .registersPerProcessor = 192 << 10,
               .ldsBytes = 64 << 10}),
    withRates({.name = "sm_90",
               .header = "arch/sm90.h",
               .isAmd = false,
               .waveSize = 32,
               .processors = 132,
               .registersPerProcessor = 64 << 10,
               .ldsBytes = 227 << 10,
               .asyncCopy = true,
               .groupMatrix = true,
               .splitsFp32 = true}),
};

constexpr std::span<const Target> kTargets = table;

const Target *findTarget(std::string_view name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return &target;
  return nullptr;
}

} // namespace rx
