#include "rx/Support/Target.h"

namespace rx {

// The rates of gfx950 (MI355X) and gfx1201 (R9700) are the same share of their peaks as those of
// the generation before.
constexpr Target kTable[] = {
    {.name = "gfx942",
     .header = "arch/gfx942.h",
     .waveSize = 64,
     .processors = 304,
     .registersPerProcessor = 128 << 10,
     .ldsBytes = 64 << 10,
     .splitsFp32 = true,
     .fp8 = Fp8::Fnuz,
     .bytesPerSecond = 4.2e12,
     .fp32PerSecond = 90e12,
     .fp16PerSecond = 650e12},
    {.name = "gfx950",
     .header = "arch/gfx950.h",
     .waveSize = 64,
     .processors = 256,
     .registersPerProcessor = 128 << 10,
     .ldsBytes = 160 << 10,
     .ldsBytesPerClock = 256,
     .splitsFp32 = true,
     .bytesPerSecond = 6.3e12,
     .fp32PerSecond = 87e12,
     .fp16PerSecond = 1250e12},
    {.name = "gfx1100",
     .header = "arch/gfx1100.h",
     .waveSize = 32,
     .processors = 48,
     .registersPerProcessor = 192 << 10,
     .ldsBytes = 64 << 10,
     .repeatsOperands = true,
     .bytesPerSecond = 0.8e12,
     .fp32PerSecond = 28e12,
     .fp16PerSecond = 70e12},
    {.name = "gfx1201",
     .header = "arch/gfx1201.h",
     .waveSize = 32,
     .processors = 32,
     .teamProcessors = 24,
     .registersPerProcessor = 192 << 10,
     .ldsBytes = 64 << 10,
     .bytesPerSecond = 0.53e12,
     .fp32PerSecond = 22e12,
     .fp16PerSecond = 110e12},
    {.name = "sm_90",
     .header = "arch/sm90.h",
     .isAmd = false,
     .waveSize = 32,
     .processors = 132,
     .registersPerProcessor = 64 << 10,
     .ldsBytes = 227 << 10,
     .asyncCopy = true,
     .groupMatrix = true,
     .splitsFp32 = true,
     .bytesPerSecond = 3.0e12,
     .fp32PerSecond = 35e12,
     .fp16PerSecond = 500e12},
};

constexpr std::span<const Target> kTargets = kTable;

const Target *findTarget(std::string_view name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return &target;
  return nullptr;
}

} // namespace rx
