#pragma once

#include "rx/Runtime/Session.h"

namespace rx {

/// Of several timings, in microseconds.
struct Spread {
  double min = 0, median = 0, max = 0;

  static Spread of(std::vector<double> samples);
};

/// Times whole runs. They are queued back to back, with a GPU event between each two.
Result<Spread> timeRuns(Session &session, const DeviceTensors &tensors, int warmups, int runs);

struct KernelTime {
  const LaunchStep *launch;
  Spread microseconds;
  /// The launch's facts hold for its largest grid. These are scaled to the grid that ran.
  int64_t blocks = 0, flops = 0, bytes = 0;
};

/// Times each launch that runs, in the plan's order. Every figure includes one event's overhead.
Result<std::vector<KernelTime>> timeKernels(Session &session, const DeviceTensors &tensors,
                                            int runs);

} // namespace rx
