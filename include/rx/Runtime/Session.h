#pragma once

#include "rx/Runtime/Device.h"

namespace rx {

class Executor;
struct LoadedBucket;
struct LoadedPackage;

/// The buffers of one run.
struct DeviceTensors {
  std::vector<DeviceHandle> memory;
  std::vector<void *> inputs, outputs;
};

/// A package loaded on a device, and working memory to run it. One thread at a time may use it, and
/// its runs must not overlap: they share an arena.
class Session {
public:
  using Observer = std::function<Result<>(const LaunchStep &, const KernelLaunch &)>;

  /// Loads the code and the weights, and runs the prepare routine. `package` must be valid.
  static Result<std::unique_ptr<Session>> create(Package package, std::shared_ptr<Device> device);
  /// Another session on the same code and weights, whose runs may overlap the first's. Its memory
  /// is cleared on `stream`.
  static Result<std::unique_ptr<Session>> share(std::shared_ptr<LoadedPackage> loaded,
                                                Stream stream);
  ~Session();

  const std::shared_ptr<LoadedPackage> &loadedPackage() const { return loaded; }
  const Package &package() const;
  const Program &program() const;
  Device &device();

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

  /// Waits for the GPU, takes the replaceable weights among `tensors`, whose types are right, and
  /// prepares again. No session that shares them may be in use.
  Result<> replaceWeights(const NamedTensors &tensors);

  /// Queues a run. Each pointer is aligned to `kBufferAlignment`, and each output has its
  /// `outputRoom`. With `afterLaunch`, kernels are launched one by one, never as a graph.
  /// It waits wherever a branch or a loop depends on data.
  Result<> run(Stream stream, std::span<const void *const> inputs, std::span<void *const> outputs,
               const Observer &afterLaunch = {});

  /// Waits for `stream`. Fails if a run since the last wait met an index out of range or a size
  /// past its bound, or stalled.
  Result<> wait(Stream stream);

  /// The dimensions' values, and the type of an output, in the last run that was waited for.
  std::span<const int64_t> dimensions() const;
  HostType outputType(size_t index) const;
  /// On the device. Null if no kernel can raise them.
  const void *faultFlags() const { return faultFlag.get(); }

  /// Calls `adaptTo`, copies the inputs to the device, and makes room there for the outputs. An
  /// input that has a type but no data is left for the caller to fill.
  Result<DeviceTensors> stage(const NamedTensors &inputs);

  /// One whole run from host memory. Weights among `inputs` stay replaced.
  Result<std::vector<HostTensor>> runOnHost(const NamedTensors &inputs);

  /// The GPU time of the last prepare; 0 on the emulator.
  double prepareMicroseconds() const;

private:
  explicit Session(std::shared_ptr<LoadedPackage> loaded);
  Result<> prepare();
  Result<> growArena(int64_t bytes);
  Result<> bindPorts(BufferSlice::Space space, std::span<const Port> ports,
                     std::span<const void *const> pointers);
  Result<> enqueue(Stream stream, const Observer &afterLaunch);
  Result<> clear(BufferSlice::Space space, Stream stream);
  Result<> replayOrRun(Stream stream);
  Result<> checkFaults(Stream stream);

  std::shared_ptr<LoadedPackage> loaded;
  std::unique_ptr<Executor> executor;
  DeviceHandle arena, exchanges, faultFlag, runNumber;
  int64_t arenaBytes = 0;
  /// Once the caller may have captured a run, its graph may use any arena and rewrite its sizes.
  bool mayBeCaptured = false;
  std::vector<DeviceHandle> outgrownArenas;
  const LoadedBucket *current = nullptr;
  bool isSetUp = false, hasUnreadSizes = false;

  /// By the bucket, sizes and addresses that a graph has built in. Null until they are seen twice.
  std::map<std::vector<int64_t>, DeviceHandle> graphs;
  /// The key of the run at hand.
  std::vector<int64_t> graphKey;
};

} // namespace rx
