#include "Executor.h"

namespace rx {

Executor::Executor(Device &device, const Package &package, const Program &program,
                   std::span<const DeviceHandle> functions)
    : device(device), program(program), functions(functions) {
  resetDimensions(package.dimensions);
}

void Executor::resetDimensions(std::span<const Dimension> dimensions) {
  ranges = dimensions;
  dimensionValues.clear();
  for (const Dimension &dimension : dimensions)
    dimensionValues.push_back(dimension.min);
}

Result<> Executor::setDimension(int64_t index, int64_t value) {
  RX_TRY(ranges[index].admit(value));
  dimensionValues[index] = value;
  return {};
}

Result<Executor::Buffer> Executor::resolve(const BufferSlice &slice, int64_t alignment) {
  Buffer whole = buffersIn(slice.space)[slice.index];
  int64_t offset = slice.offset.evaluate(dimensionValues);
  int64_t bytes = slice.bytes.evaluate(dimensionValues);
  if (offset < 0 || bytes < 0 || offset > whole.bytes - bytes || offset % alignment != 0)
    return fail("the package's plan puts ", bytes, " bytes at offset ", offset, " of a buffer of ",
                whole.bytes, ", which is misaligned or outside it; compile the model again");
  return Buffer{static_cast<char *>(whole.address) + offset, bytes};
}

Result<> Executor::run(std::span<const Step> steps, Stream stream, const Observer &afterLaunch) {
  for (const Step &step : steps)
    RX_TRY(std::visit([&](const auto &action) { return run(action, stream, afterLaunch); },
                      step.action));
  return {};
}

Result<std::vector<KernelLaunch>> Executor::trace(std::span<const Step> steps) {
  std::vector<KernelLaunch> launches;
  Executor tracer = *this;
  tracer.isTracing = true;
  RX_TRY(tracer.run(steps, nullptr, [&](const LaunchStep &, const KernelLaunch &made) {
    launches.push_back(made);
    return Result<>();
  }));
  return launches;
}

Result<> Executor::run(const LaunchStep &step, Stream stream, const Observer &afterLaunch) {
  launch.blocks = step.grid.evaluate(dimensionValues);
  if (launch.blocks <= 0)
    return {};
  launch.kernel = &program.kernels[step.kernel];
  launch.function = functions[step.kernel].get();
  launch.arguments.clear();
  launch.exchanges = false;
  for (const KernelArgument &argument : step.arguments) {
    if (const auto *slice = std::get_if<BufferSlice>(&argument)) {
      auto [address, bytes] = RX_TRY(resolve(*slice, kBufferAlignment));
      launch.arguments.push_back({reinterpret_cast<int64_t>(address), bytes});
      launch.exchanges |= slice->space == BufferSlice::Space::Exchange;
    } else {
      launch.arguments.push_back({std::get<SizeExpr>(argument).evaluate(dimensionValues)});
    }
  }
  if (!isTracing)
    RX_TRY(device.launch(launch, stream));
  return afterLaunch ? afterLaunch(step, launch) : Result<>();
}

Result<> Executor::run(const IfStep &step, Stream stream, const Observer &afterLaunch) {
  return run(step.condition.evaluate(dimensionValues) > 0 ? step.whenPositive : step.otherwise,
             stream, afterLaunch);
}

Result<> Executor::requireNoFault(Stream stream) {
  std::array<char, kFaultFlagBytes> flags = {}, clear = {};
  for (const Buffer &buffer : buffersIn(BufferSlice::Space::FaultFlag))
    RX_TRY(device.download(flags, buffer.address, stream));
  if (flags != clear)
    return fail("a kernel raised the fault flag");
  return {};
}

Result<> Executor::run(const LoopStep &step, Stream stream, const Observer &afterLaunch) {
  constexpr int64_t kTripsPerFaultCheck = 64;
  bool hasWaited =
      !step.body.empty() && std::holds_alternative<ReadSizeStep>(step.body.back().action);
  for (int64_t trip = 0; trip < step.trips.evaluate(dimensionValues); ++trip) {
    RX_TRY(setDimension(step.counter, trip));
    RX_TRY(run(step.body, stream, afterLaunch));
    // After a fault, what would have ended the loop may never come.
    if (hasWaited && (trip + 1) % kTripsPerFaultCheck == 0)
      RX_TRY(requireNoFault(stream));
  }
  return {};
}

Result<> Executor::run(const ReadSizeStep &step, Stream stream, const Observer &) {
  int64_t size = 0;
  Buffer source = RX_TRY(resolve(step.source, sizeof size));
  RX_TRY(device.wait(stream));
  RX_TRY(device.download({reinterpret_cast<char *>(&size), sizeof size}, source.address, stream));
  if (const Dimension &dimension = ranges[step.dimension]; size > dimension.max)
    return fail("the size of '", dimension.name, "' is ", size, ", past its bound of ",
                dimension.max, "; compile the model with a larger --bound");
  return setDimension(step.dimension, size);
}

} // namespace rx
