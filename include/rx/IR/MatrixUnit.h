#pragma once

#include <cstdint>

namespace rx {

/// What multiplies in a contract kernel: the `unit` of its schedule.
enum class MatrixUnit : uint8_t {
  /// Each wave's matrix instruction (MFMA, WMMA, `mma.sync`), or FMAs in its place.
  Wave,
  /// An instruction of four waves that reads LDS itself (`wgmma`).
  Group,
  /// FMAs on windows that each thread reads from global memory.
  Window,
};

/// Marks a matmul of split operands whose sums are to be carried more often than usual.
inline constexpr const char *kShortRunsAttr = "rx.short_runs";

} // namespace rx
