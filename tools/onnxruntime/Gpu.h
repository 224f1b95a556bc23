#pragma once

#include "Ort.h"
#include "rx/Runtime/Device.h"

#include <mutex>

namespace rx::ort {

/// A GPU or the emulator, as the allocator of ONNX Runtime's tensors. Every run is waited for, so
/// memory that is freed can be reused at once.
class Gpu : public OrtAllocator {
public:
  /// Without a `number`, the emulator.
  Gpu(std::optional<int> number, std::string target);

  bool holds(const OrtMemoryDevice *memory) const;
  void upload(void *destination, const void *source, size_t bytes);
  void download(void *destination, const void *source, size_t bytes);
  /// By way of the host.
  void copy(void *destination, const void *source, size_t bytes);
  /// Memory that returns to the pool with its handle.
  DeviceHandle borrow(size_t bytes);
  /// Freed blocks are kept for reuse only while some such claim lives.
  std::shared_ptr<void> claimPool();
  /// Makes room for what the runtime allocates itself. Returns whether anything was freed.
  bool emptyPool();

  const std::optional<int> number;
  const std::string target;
  const uint32_t vendor;
  const Ort::MemoryInfo memoryInfo;

private:
  /// By size.
  using Blocks = std::multimap<size_t, DeviceHandle>;
  struct Pool {
    Blocks spare;
    size_t mostBytesInUse = 0;
  };

  Device &activeDevice();
  void *take(size_t bytes);
  void giveBack(void *memory);

  /// Opened at first use: a context takes memory on its GPU.
  std::shared_ptr<Device> device;
  std::once_flag opened;
  std::mutex mutex;
  std::weak_ptr<Pool> claimedPool;
  std::map<void *, Blocks::node_type> inUse;
  size_t bytesInUse = 0;
};

} // namespace rx::ort
