#include "Timing.h"

#include "rx/Support/Quantile.h"

#include <algorithm>

namespace rx {

Spread Spread::of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return {samples.front(), quantileOf(samples, 0.5), samples.back()};
}

static Result<std::vector<DeviceHandle>> createEvents(Device &device, size_t count) {
  std::vector<DeviceHandle> events;
  while (events.size() < count)
    events.push_back(RX_TRY(device.createEvent()));
  return events;
}

Result<Spread> timeRuns(Session &session, const DeviceTensors &tensors, int warmups, int runs) {
  Device &device = session.device();
  std::vector<DeviceHandle> events = RX_TRY(createEvents(device, runs + 1));
  for (int run = 0; run < warmups; ++run)
    RX_TRY(session.run(nullptr, tensors.inputs, tensors.outputs));
  RX_TRY(device.record(events[0], nullptr));
  for (int run = 0; run < runs; ++run) {
    RX_TRY(session.run(nullptr, tensors.inputs, tensors.outputs));
    RX_TRY(device.record(events[run + 1], nullptr));
  }
  RX_TRY(session.wait(nullptr));
  std::vector<double> samples;
  for (int run = 0; run < runs; ++run)
    samples.push_back(RX_TRY(device.microsecondsBetween(events[run], events[run + 1])));
  return Spread::of(samples);
}

Result<std::vector<KernelTime>> timeKernels(Session &session, const DeviceTensors &tensors,
                                            int runs) {
  Device &device = session.device();
  std::vector<const LaunchStep *> planned = launchesOf(session.bucket().main);
  // Launch `i` lies between events `i` and `i + 1`.
  std::vector<DeviceHandle> events = RX_TRY(createEvents(device, planned.size() * runs + 1));
  std::vector<const LaunchStep *> launched;
  Session::Observer mark = [&](const LaunchStep &launch, const KernelLaunch &) -> Result<> {
    launched.push_back(&launch);
    if (events.size() == launched.size())
      events.push_back(RX_TRY(device.createEvent()));
    return device.record(events[launched.size()], nullptr);
  };
  RX_TRY(device.record(events[0], nullptr));
  for (int run = 0; run < runs; ++run)
    RX_TRY(session.run(nullptr, tensors.inputs, tensors.outputs, mark));
  RX_TRY(session.wait(nullptr));

  std::map<const LaunchStep *, std::vector<double>> samples;
  for (size_t i = 0; i < launched.size(); ++i)
    samples[launched[i]].push_back(RX_TRY(device.microsecondsBetween(events[i], events[i + 1])));
  std::vector<KernelTime> times;
  std::vector<Dimension> ranges = session.bucket().narrow(session.package().dimensions);
  for (const LaunchStep *launch : planned) {
    if (!samples.contains(launch))
      continue;
    int64_t blocks = launch->grid.evaluate(session.dimensions());
    auto scaled = [&, most = launch->grid.rangeOver(ranges)->max](__int128 fact) {
      return static_cast<int64_t>(fact * blocks / most);
    };
    times.push_back({launch, Spread::of(samples[launch]), blocks, scaled(launch->facts.flops),
                     scaled(launch->facts.bytes)});
  }
  return times;
}

} // namespace rx
