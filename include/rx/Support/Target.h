#pragma once

#include <span>
#include <string_view>

namespace rx {

/// What the compiler knows of a GPU. Rates are ones that real kernels reach, not peaks.
struct Target {
  std::string_view name;
  /// The architecture header, under codegen/device.
  std::string_view header;
  bool isAmd = true;
  int waveSize;
  /// Compute units, or work-group processors on RDNA.
  int processors;
  /// How many the smallest GPU or partition that runs this code is sure to have. Blocks that wait
  /// for each other must fit them all at once.
  int teamProcessors = 32;
  /// 32-bit vector registers, over all lanes.
  int registersPerProcessor;
  /// The most that one block may use.
  int ldsBytes;
  int ldsBytesPerClock = 128;
  /// Whether global memory can be copied to LDS, 16 bytes a lane, without waiting.
  bool asyncCopy = false;
  /// Whether four waves can multiply straight from LDS, without waiting.
  bool groupMatrix = false;
  /// Whether each half of a wave must hold all of a matrix instruction's operands.
  bool repeatsOperands = false;
  /// Whether three fp16 products beat one fp32 product, and are known to be as accurate.
  bool splitsFp32 = false;
  /// Whether the header has a `MatrixF8`, which multiplies E4M3FNUZ.
  bool multipliesFnuz = false;
  double bytesPerSecond, fp32PerSecond, fp16PerSecond;
};

/// The first is the default.
extern const std::span<const Target> kTargets;

/// Null for a name that is no target.
const Target *findTarget(std::string_view name);

} // namespace rx
