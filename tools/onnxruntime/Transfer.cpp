#include "Transfer.h"

namespace rx::ort {

static bool isHost(const OrtMemoryDevice *memory) {
  return Ort::GetEpApi().MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU;
}

Transfer::Transfer(const std::vector<std::unique_ptr<Gpu>> &gpus)
    : OrtDataTransferImpl{.ort_version_supported = ORT_API_VERSION}, gpus(gpus) {
  Release = [](OrtDataTransferImpl *) noexcept {};
  CanCopy = [](const OrtDataTransferImpl *self, const OrtMemoryDevice *source,
               const OrtMemoryDevice *destination) noexcept {
    const Gpu *from = static_cast<const Transfer *>(self)->holderOf(source);
    const Gpu *to = static_cast<const Transfer *>(self)->holderOf(destination);
    return from ? from == to || isHost(destination) : to && isHost(source);
  };
  CopyTensors = [](OrtDataTransferImpl *self, const OrtValue **sources, OrtValue **destinations,
                   OrtSyncStream **, size_t count) noexcept {
    return guarded([&] {
      for (size_t i = 0; i < count; ++i)
        static_cast<Transfer *>(self)->copy(Ort::ConstValue(sources[i]),
                                            Ort::UnownedValue(destinations[i]));
    });
  };
}

Gpu *Transfer::holderOf(const OrtMemoryDevice *memory) const {
  for (const std::unique_ptr<Gpu> &gpu : gpus)
    if (gpu->holds(memory))
      return gpu.get();
  return nullptr;
}

void Transfer::copy(Ort::ConstValue source, Ort::UnownedValue destination) const {
  Gpu *from = holderOf(Ort::GetEpApi().Value_GetMemoryDevice(source));
  Gpu *to = holderOf(Ort::GetEpApi().Value_GetMemoryDevice(destination));
  auto how = !from ? &Gpu::upload : !to ? &Gpu::download : &Gpu::copy;
  std::invoke(how, from ? from : to, destination.GetTensorMutableRawData(),
              source.GetTensorRawData(), source.GetTensorSizeInBytes());
}

} // namespace rx::ort
