// The one table of GPUs. The cost model and `rocm-graph analyze` both take their rates from it, and
// docs/analyze.md says where each comes from.
#pragma once

#include <string_view>

namespace rx {

/// Bytes, and dense matrix operations, a second. Zero where the GPU has no such unit.
struct Rates {
  double bytes = 0, fp32 = 0, tf32 = 0, fp16 = 0, bf16 = 0, fp8 = 0;
};

struct Gpu {
  std::string_view name, target;
  /// Part of the name that its driver reports, and of no other GPU's.
  std::string_view marker;
  Rates peak;
  /// The roofs of a roofline: what the best kernels reach.
  Rates achievable;
  /// What the cost model expects of an ordinary kernel. Only the first GPU of a target has these.
  Rates typical;
};

inline constexpr Gpu kGpus[] = {
    {.name = "MI300X",
     .target = "gfx942",
     .marker = "MI300X",
     .peak = {5.3e12, 163.4e12, 653.7e12, 1307.4e12, 1307.4e12, 2614.9e12},
     .achievable = {5.3e12, 163e12, 354e12, 654e12, 708e12, 1273e12},
     .typical = {.bytes = 4.2e12, .fp32 = 90e12, .fp16 = 650e12}},
    {.name = "MI325X",
     .target = "gfx942",
     .marker = "MI325X",
     .peak = {6.0e12, 163.4e12, 653.7e12, 1307.4e12, 1307.4e12, 2614.9e12},
     .achievable = {6.0e12, 163e12, 421e12, 794e12, 843e12, 1519e12}},
    {.name = "MI355X",
     .target = "gfx950",
     .marker = "MI355X",
     .peak = {8.0e12, 157.3e12, 0, 2500e12, 2500e12, 5000e12},
     .achievable = {8.0e12, 137e12, 0, 1686e12, 1686e12, 3567e12},
     .typical = {.bytes = 6.3e12, .fp32 = 87e12, .fp16 = 1250e12}},
    {.name = "W7900",
     .target = "gfx1100",
     .marker = "W7900",
     .peak = {0.864e12, 61e12, 0, 123e12, 123e12, 0},
     .achievable = {0.864e12, 49e12, 0, 96e12, 96e12, 0},
     .typical = {.bytes = 0.8e12, .fp32 = 28e12, .fp16 = 70e12}},
    {.name = "RX 7900 XTX",
     .target = "gfx1100",
     .marker = "7900 XTX",
     .peak = {0.96e12, 61.4e12, 0, 123e12, 123e12, 0},
     .achievable = {0.96e12, 49e12, 0, 96e12, 96e12, 0}},
    {.name = "R9700",
     .target = "gfx1201",
     .marker = "R9700",
     .peak = {0.64e12, 48e12, 0, 191e12, 191e12, 383e12},
     .achievable = {0.64e12, 38e12, 0, 149e12, 149e12, 299e12},
     .typical = {.bytes = 0.53e12, .fp32 = 22e12, .fp16 = 110e12}},
    {.name = "H100",
     .target = "sm_90",
     .marker = "H100 80GB HBM3",
     .peak = {3.35e12, 67e12, 495e12, 989e12, 989e12, 1979e12},
     .achievable = {3.0e12, 51e12, 405e12, 798e12, 798e12, 1596e12},
     .typical = {.bytes = 3.0e12, .fp32 = 35e12, .fp16 = 500e12}},
};

/// The GPU that stands for a target. Null for a name that is no target.
constexpr const Gpu *firstGpuOf(std::string_view target) {
  for (const Gpu &gpu : kGpus)
    if (gpu.target == target)
      return &gpu;
  return nullptr;
}

} // namespace rx
