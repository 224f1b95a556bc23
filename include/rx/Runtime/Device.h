#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// A hipStream_t or a CUstream. Null is the default stream.
using Stream = void *;

/// Something on a device, released when this is. It must not outlive its `Device`.
using DeviceHandle = std::shared_ptr<void>;

struct KernelLaunch {
  struct Argument {
    /// An address or an integer.
    int64_t value = 0;
    /// How much the kernel may touch at that address. 0 for an integer.
    int64_t bytes = 0;
  };

  const KernelInfo *kernel = nullptr;
  /// From `Device::loadKernels`.
  void *function = nullptr;
  int64_t blocks = 0;
  std::vector<Argument> arguments;
  /// Whether its blocks wait for one another.
  bool exchanges = false;
};

/// A GPU, or the emulation of one. Any number of threads may use it at once.
class Device {
public:
  virtual ~Device() = default;

  /// The name of the target whose code it runs, such as "gfx942".
  virtual std::string target() const = 0;
  /// For people: the model of GPU.
  virtual std::string description() const = 0;
  /// Tells it from the machine's other GPUs, whichever of them a process can see.
  virtual std::string busId() const { return {}; }
  /// For people: the vendor's library, with its version and path.
  virtual std::string runtime() const { return {}; }

  /// Makes it the calling thread's device, which every call below requires.
  virtual Result<> activate() = 0;
  /// One function per kernel of `program`.
  virtual Result<std::vector<DeviceHandle>> loadKernels(const Program &program) = 0;

  /// The handle points at the memory, which is aligned to 256 bytes.
  virtual Result<DeviceHandle> allocate(int64_t bytes) = 0;
  /// Both copies follow the work on `stream`, and are complete on return.
  virtual Result<> upload(void *destination, std::string_view source, Stream stream = nullptr) = 0;
  virtual Result<> download(std::span<char> destination, const void *source,
                            Stream stream = nullptr) = 0;

  virtual Result<> launch(const KernelLaunch &launch, Stream stream) = 0;
  virtual Result<> wait(Stream stream) = 0;
  virtual Result<> waitForAllStreams() = 0;
  /// Whether the caller is capturing `stream` into a graph of its own.
  virtual bool isCapturing(Stream stream) = 0;

  /// The emulator has none of the graphs and events below.
  virtual bool isGpu() const = 0;
  /// A graph that makes these launches, one after another.
  virtual Result<DeviceHandle> buildGraph(std::span<const KernelLaunch> launches) = 0;
  virtual Result<> replay(const DeviceHandle &graph, Stream stream) = 0;
  virtual Result<DeviceHandle> createEvent() = 0;
  virtual Result<> record(const DeviceHandle &event, Stream stream) = 0;
  /// Holds later work on `stream` until the GPU reaches where `event` was last recorded.
  virtual Result<> follow(const DeviceHandle &event, Stream stream) = 0;
  /// Waits for `end`.
  virtual Result<double> microsecondsBetween(const DeviceHandle &start,
                                             const DeviceHandle &end) = 0;
};

/// GPU number `index` of the HIP runtime, or else of the CUDA driver.
Result<std::shared_ptr<Device>> openGpu(int index = 0);

Result<std::shared_ptr<Device>> openHipGpu(int index);
Result<std::shared_ptr<Device>> openCudaGpu(int index);

/// `libraries` are the names to try for the vendor's library.
Result<std::shared_ptr<Device>> openHipGpu(int index, std::span<const std::string> libraries);
Result<std::shared_ptr<Device>> openCudaGpu(int index, std::span<const std::string> libraries);

/// Runs `target`'s kernels on the CPU, from host `libraries` that were built from their text. It
/// checks every access against the launch's own buffers, and LDS for races.
Result<std::shared_ptr<Device>> openEmulator(std::string target, std::span<const Path> libraries);

} // namespace rx
