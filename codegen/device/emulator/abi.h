// The interface between a host and kernels built for the CPU emulator.
//
// A module is emulator/emulator.h followed by generated kernel text, compiled into a shared object
// by clang with `kRxEmulatorFlags`. Each kernel NAME exports an `RxLaunch` called rx_launch_NAME.
#ifndef RX_DEVICE_EMULATOR_ABI_H
#define RX_DEVICE_EMULATOR_ABI_H

#include <stdint.h>

/// Contraction is off so that only an explicit fma fuses, and results do not depend on the host.
/// A module built with -march=native belongs to that CPU model: a cache's key must include it.
inline constexpr const char *kRxEmulatorFlags[] = {"-xc++",
                                                   "-std=c++20",
                                                   "-O2",
                                                   "-march=native",
                                                   "-ffp-contract=off",
                                                   "-fno-math-errno",
                                                   "-fno-strict-aliasing",
                                                   "-fno-exceptions",
                                                   "-fcf-protection=none",
                                                   "-fvisibility=hidden",
                                                   "-fPIC",
                                                   "-shared",
                                                   "-pthread",
                                                   "-w"};

/// Global memory that kernels may touch. Hosts align `begin` to 256 bytes, as a GPU would.
struct RxBuffer {
  const void *begin;
  uint64_t bytes;
};

/// Bits of `RxLaunchOptions::checks`. Barriers and wave operations are always checked.
enum RxCheck : uint32_t {
  kRxCheckBounds = 1,   ///< Every load and store is aligned, and inside one buffer or the LDS.
  kRxCheckLdsRaces = 2, ///< Between two barriers, no thread touches LDS that another one writes.
  /// No thread writes an input, or touches global memory that another writes, unless both store
  /// the same value or both accesses are atomic.
  kRxCheckGlobalRaces = 4,
  kRxCheckAll = kRxCheckBounds | kRxCheckLdsRaces | kRxCheckGlobalRaces,
};

/// A launch adds to these.
struct RxCounters {
  uint64_t ldsAccesses;      ///< Groups of lanes that LDS served together.
  uint64_t ldsBankConflicts; ///< Extra cycles that those groups took.
  uint64_t globalBytes;      ///< What lanes loaded and stored.
  uint64_t globalLines;      ///< The 128-byte lines that each wave's access touched, summed.
};

struct RxLaunchOptions {
  const RxBuffer *buffers; ///< Disjoint, in any order. Only the checks read these.
  uint64_t bufferCount;
  uint32_t checks;
  uint32_t hostThreads; ///< 0 uses every core. Blocks that wait for one another need 1.
  RxCounters *counters; ///< Null turns counting off.
};

/// Runs blocks [firstBlock, firstBlock + blockCount) of a one-dimensional grid and waits for them.
/// `args[i]` points at the value of argument i. Returns null, or the first fault's description,
/// which lasts until the calling thread's next launch.
using RxLaunch = const char *(*)(void **args, int64_t firstBlock, int64_t blockCount,
                                 const RxLaunchOptions *options);

#endif
