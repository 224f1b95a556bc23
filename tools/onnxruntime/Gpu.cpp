#include "Gpu.h"

#include <bit>

namespace rx::ort {

/// PCI's numbers.
constexpr uint32_t kAmd = 0x1002, kNvidia = 0x10de, kNoVendor = 0xffff;

Gpu::Gpu(std::optional<int> number, std::string targetName)
    : OrtAllocator{.version = ORT_API_VERSION}, number(number), target(std::move(targetName)),
      vendor(!number                     ? kNoVendor
             : target.starts_with("gfx") ? kAmd
                                         : kNvidia),
      memoryInfo("RocmGraph", OrtMemoryInfoDeviceType_GPU, vendor, number.value_or(0),
                 OrtDeviceMemoryType_DEFAULT, /*alignment=*/0, OrtDeviceAllocator) {
  Alloc = [](OrtAllocator *self, size_t bytes) { return static_cast<Gpu *>(self)->take(bytes); };
  Reserve = Alloc;
  Free = [](OrtAllocator *self, void *memory) { static_cast<Gpu *>(self)->giveBack(memory); };
  Info = [](const OrtAllocator *self) -> const OrtMemoryInfo * {
    return static_cast<const Gpu *>(self)->memoryInfo;
  };
}

Device &Gpu::activeDevice() {
  std::call_once(opened,
                 [&] { device = valueOf(number ? openGpu(*number) : openEmulator(target, {})); });
  valueOf(device->activate());
  return *device;
}

/// There are eight sizes for each doubling, so that tensors whose shapes vary still share blocks.
static size_t roundedUp(size_t bytes) {
  size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

void *Gpu::take(size_t bytes) try {
  size_t size = roundedUp(bytes);
  std::scoped_lock lock(mutex);
  std::shared_ptr<Pool> pool = claimedPool.lock();
  if (!pool)
    pool = std::make_shared<Pool>();
  Blocks &spare = pool->spare;
  pool->mostBytesInUse = std::max(pool->mostBytesInUse, bytesInUse + size);
  if (!spare.contains(size)) {
    // Tensors that keep growing leave blocks that nothing will take again.
    constexpr size_t kMostSpareRatio = 4;
    size_t spareBytes = 0;
    for (const auto &block : spare)
      spareBytes += block.first;
    if (spareBytes > kMostSpareRatio * pool->mostBytesInUse)
      spare.clear();
    Result<DeviceHandle> memory = activeDevice().allocate(static_cast<int64_t>(size));
    if (!memory) {
      spare.clear();
      memory = device->allocate(static_cast<int64_t>(size));
    }
    spare.emplace(size, valueOf(std::move(memory)));
  }
  // The block freed last, so that a program's runs see the same few addresses.
  auto block = spare.extract(std::prev(spare.upper_bound(size)));
  void *memory = block.mapped().get();
  inUse[memory] = std::move(block);
  bytesInUse += size;
  return memory;
} catch (const std::exception &) {
  return nullptr;
}

void Gpu::giveBack(void *memory) {
  std::scoped_lock lock(mutex);
  auto block = inUse.extract(memory);
  if (!block)
    return;
  bytesInUse -= block.mapped().key();
  if (std::shared_ptr<Pool> pool = claimedPool.lock())
    pool->spare.insert(std::move(block.mapped()));
}

std::shared_ptr<void> Gpu::claimPool() {
  std::scoped_lock lock(mutex);
  std::shared_ptr<Pool> pool = claimedPool.lock();
  if (!pool)
    claimedPool = pool = std::make_shared<Pool>();
  return pool;
}

bool Gpu::emptyPool() {
  std::scoped_lock lock(mutex);
  std::shared_ptr<Pool> pool = claimedPool.lock();
  return pool && !std::exchange(pool->spare, {}).empty();
}

DeviceHandle Gpu::borrow(size_t bytes) {
  void *memory = take(bytes);
  if (!memory)
    throw std::runtime_error(toText("cannot allocate ", bytes, " bytes on the GPU"));
  return {memory, [this](void *borrowed) { giveBack(borrowed); }};
}

bool Gpu::holds(const OrtMemoryDevice *memory) const {
  const OrtEpApi &api = Ort::GetEpApi();
  return api.MemoryDevice_AreEqual(memory, api.MemoryInfo_GetMemoryDevice(memoryInfo));
}

void Gpu::upload(void *destination, const void *source, size_t bytes) {
  valueOf(activeDevice().upload(destination, {static_cast<const char *>(source), bytes}));
}

void Gpu::download(void *destination, const void *source, size_t bytes) {
  valueOf(activeDevice().download({static_cast<char *>(destination), bytes}, source));
}

void Gpu::copy(void *destination, const void *source, size_t bytes) {
  std::vector<char> staged(bytes);
  download(staged.data(), source, bytes);
  upload(destination, staged.data(), bytes);
}

} // namespace rx::ort
