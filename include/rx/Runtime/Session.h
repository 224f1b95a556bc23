#pragma once

#include "rx/Runtime/Device.h"

namespace rx {

class Executor;
struct LoadedBucket;

/// The buffers of one run.
struct DeviceTensors {
  std::vector<DeviceHandle> memory;
  std::vector<void *> inputs, outputs;
};

/// A package loaded on a device. One thread at a time may use it, and its runs must not overlap:
/// they share an arena.
class Session {
public:
  using Observer = std::function<Result<>(const LaunchStep &, const KernelLaunch &)>;

  /// Loads the code and the weights, and runs the prepare routine. `package` must be valid.
  static Result<std::unique_ptr<Session>> create(Package package, std::shared_ptr<Device> device);
  ~Session();

  const Package &package() const { return contents; }
  const Program &program() const { return *targetProgram; }
  Device &device() { return *ownedDevice; }

  /// Sets the sizes of later runs, which start at their least. `dimensions` has a value for each of
  /// the package's, of which only the inputs' count. The arena grows if these need more of it.
  Result<> resize(std::span<const int64_t> dimensions);
  /// What runs at those sizes.
  const Bucket &bucket() const;
  /// A type at least as large as an output's at those sizes. It is exact unless data decides it.
  HostType outputRoom(size_t index) const;

  /// Checks `inputs` as `checkInputs` does, resizes to their shapes, and replaces the weights among
  /// them. A package with fixed shapes can run without this.
  Result<> adaptTo(const NamedTensors &inputs);

  /// Queues a run. Each pointer is aligned to `kBufferAlignment`, and each output has its
  /// `outputRoom`. With `afterLaunch`, kernels are launched one by one, never as a graph.
  /// It waits wherever a branch or a loop depends on data.
  Result<> run(Stream stream, std::span<const void *const> inputs, std::span<void *const> outputs,
               const Observer &afterLaunch = {});

  /// Waits for `stream`. Fails if a run since the last wait met an index out of range or a size
  /// past its bound, or stalled.
  Result<> wait(Stream stream);

  /// The type of an output of the last run that was waited for.
  HostType outputType(size_t index) const;

  /// Calls `adaptTo`, copies the inputs to the device, and makes room there for the outputs. An
  /// input that has a type but no data is left for the caller to fill.
  Result<DeviceTensors> stage(const NamedTensors &inputs);

  /// One whole run from host memory. Weights among `inputs` stay replaced.
  Result<std::vector<HostTensor>> runOnHost(const NamedTensors &inputs);

  /// The GPU time of the last prepare; 0 on the emulator.
  double prepareMicroseconds() const { return prepareTime; }

private:
  Session(Package package, std::shared_ptr<Device> device);
  Result<> load();
  Result<> prepare();
  Result<> runPrepareRoutine();
  Result<DeviceHandle> allocateBuffer(BufferSlice::Space space, size_t index, int64_t bytes);
  Result<> growArena(int64_t bytes);
  Result<> enqueue(Stream stream, const Observer &afterLaunch);
  Result<> clear(BufferSlice::Space space);
  Result<> replayOrRun(Stream stream);
  Result<> checkFaults();

  Package contents;
  std::shared_ptr<Device> ownedDevice;
  const Program *targetProgram = nullptr;
  std::unique_ptr<Executor> executor;
  /// Only the weights that the main routine reads stay on the device.
  std::vector<DeviceHandle> weights, prepared, exchanges;
  DeviceHandle arena, faultFlag;
  int64_t arenaBytes = 0;
  /// Once the caller may have captured a run, its graph may use any arena and rewrite its sizes.
  bool mayBeCaptured = false;
  std::vector<DeviceHandle> outgrownArenas;
  std::vector<int64_t> inputDimensions;
  std::vector<LoadedBucket> buckets;
  const LoadedBucket *current = nullptr;
  bool isPrepared = false, isSetUp = false, mayFault = false, hasUnreadSizes = false;
  double prepareTime = 0;

  /// By the bucket, sizes and addresses that a graph has built in. Null until they are seen twice.
  std::map<std::vector<int64_t>, DeviceHandle> graphs;
  /// The key of the run at hand.
  std::vector<int64_t> graphKey;
};

} // namespace rx
