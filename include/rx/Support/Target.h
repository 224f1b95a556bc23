#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace rx {

/// What the compiler knows of a GPU. Rates are ones that real kernels reach, not peaks.
struct Target {
  std::string_view name;
  /// The architecture header, under codegen/device.
  std::string_view header;
  bool isAmd;
  int waveSize;
  /// Compute units, or work-group processors on RDNA.
  int processors;
  /// 32-bit vector registers, over all lanes.
  int registersPerProcessor;
  /// The most that one block may use.
  int ldsBytes;
  /// Whether global memory can be copied to LDS, 16 bytes a lane, without waiting.
  bool asyncCopy;
  /// Whether four waves can multiply straight from LDS, without waiting.
  bool groupMatrix;
  /// Whether three fp16 products beat one fp32 product.
  bool splitsFp32;
  double bytesPerSecond, fp32PerSecond, fp16PerSecond;
};

inline constexpr std::array kTargets = {
    Target{"gfx942", "arch/gfx942.h", true, 64, 304, 128 << 10, 64 << 10, false, false, true,
           4.2e12, 90e12, 650e12},
    Target{"gfx1100", "arch/gfx1100.h", true, 32, 48, 192 << 10, 64 << 10, false, false, false,
           0.8e12, 28e12, 70e12},
    Target{"sm_90", "arch/sm90.h", false, 32, 132, 64 << 10, 227 << 10, true, true, true, 3.0e12,
           35e12, 500e12},
};

/// Null for a name that is no target.
constexpr const Target *findTarget(std::string_view name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return &target;
  return nullptr;
}

} // namespace rx
