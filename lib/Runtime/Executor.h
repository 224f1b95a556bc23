#pragma once

#include "rx/Runtime/Device.h"

#include <array>

namespace rx {

/// Walks a plan, and launches its kernels on the buffers and dimensions bound here.
class Executor {
public:
  struct Buffer {
    void *address = nullptr;
    int64_t bytes = 0;
  };
  using Observer = std::function<Result<>(const LaunchStep &, const KernelLaunch &)>;

  /// `package` is validated, and `functions` are `program`'s kernels on `device`. All must outlive
  /// this.
  Executor(Device &device, const Package &package, const Program &program,
           std::span<const DeviceHandle> functions);

  std::vector<Buffer> &buffersIn(BufferSlice::Space space) {
    return buffers[static_cast<size_t>(space)];
  }

  std::span<const int64_t> dimensions() const { return dimensionValues; }
  /// Gives the dimensions these ranges, which must outlive their use, and their least values.
  void resetDimensions(std::span<const Dimension> dimensions);
  /// Fails if `value` is outside the dimension's range.
  Result<> setDimension(int64_t index, int64_t value);

  /// `afterLaunch`, if given, is called once each launch is queued.
  Result<> run(std::span<const Step> steps, Stream stream, const Observer &afterLaunch = {});
  /// The launches that `run` would make of steps that read no size back.
  Result<std::vector<KernelLaunch>> trace(std::span<const Step> steps);

private:
  Result<> run(const LaunchStep &step, Stream stream, const Observer &afterLaunch);
  Result<> run(const IfStep &step, Stream stream, const Observer &afterLaunch);
  Result<> run(const LoopStep &step, Stream stream, const Observer &afterLaunch);
  Result<> run(const ReadSizeStep &step, Stream stream, const Observer &afterLaunch);
  Result<> requireNoFault(Stream stream);
  Result<Buffer> resolve(const BufferSlice &slice, int64_t alignment);

  Device &device;
  const Program &program;
  std::span<const DeviceHandle> functions;
  std::array<std::vector<Buffer>, BufferSlice::kSpaceCount> buffers;
  std::span<const Dimension> ranges;
  std::vector<int64_t> dimensionValues;
  /// Kept between launches so that they allocate nothing.
  KernelLaunch launch;
  bool isTracing = false;
};

} // namespace rx
