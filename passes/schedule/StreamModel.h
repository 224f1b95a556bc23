#pragma once

#include "Space.h"

namespace rx {

/// How the threads of a kernel that memory limits go about their work.
struct Stream {
  /// The vectors that a thread visits, and how many of those it loads together.
  int64_t visits = 1, inFlight = 1;
  int64_t barriers = 0;
  /// Of a thread, for the values that it holds.
  int64_t registers = 0;
  int64_t ldsBytes = 0;
  /// The bytes that move for each one needed.
  double waste = 1;
};

/// The waste where neighbouring threads cover `runBytes` of memory together.
double wasteOfRuns(int64_t runBytes);

/// `schedule` with a rough model, which was not fitted to timings.
Schedule withModel(Schedule schedule, KernelOp kernel, const Target &target, const Stream &stream);

/// The most points in the space of such a kernel.
inline constexpr size_t kMostStreamPoints = 48;

} // namespace rx
