#include "GpuDevice.h"

#include <array>

namespace rx {
namespace {

/// Where `gcnArchName` lies in the `hipDeviceProp_t` that `hipGetDevicePropertiesR0600` fills.
/// ROCm 6.0 fixed that layout, of 1472 bytes, and named the function after it.
constexpr size_t kArchNameOffset = 1160;
/// Keeps a cache flush out of timings.
constexpr unsigned kEventDisableSystemFence = 0x20000000;

class HipDevice final : public GpuDevice {
public:
  explicit HipDevice(int index) : GpuDevice(Vendor::Amd), index(index) {
    eventFlags = kEventDisableSystemFence;
    mostThreads = UINT32_MAX;
  }

  Result<> open(std::span<const std::string> libraries) {
    RX_TRY(openLibrary(libraries));
    RX_TRY(library.bind(getErrorString, "hipGetErrorString"));
    RX_TRY(bind(setDevice, "hipSetDevice"));
    Function<void *, int> getProperties;
    RX_TRY(bind(getProperties, "hipGetDevicePropertiesR0600"));

    RX_TRY(findDevice(index));
    alignas(16) std::array<char, 4096> properties{};
    RX_TRY(call(getProperties, properties.data(), index));
    // Our code objects suit any setting of the features in "gfx942:sramecc+:xnack-".
    std::string_view archName = &properties[kArchNameOffset];
    targetName = archName.substr(0, archName.find(':'));
    return activate();
  }

  Result<> activate() override { return call(setDevice, index); }

private:
  std::string describeStatus(int status) const override { return getErrorString(status); }

  int index;
  Function<int> setDevice;
  const char *(*getErrorString)(int) = nullptr;
};

} // namespace

Result<std::shared_ptr<Device>> openHipGpu(int index, std::span<const std::string> libraries) {
  auto device = std::make_shared<HipDevice>(index);
  RX_TRY(device->open(libraries));
  return device;
}

} // namespace rx
