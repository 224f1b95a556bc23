#include "GpuDevice.h"

#include <array>

namespace rx {
namespace {

class HipDevice final : public GpuDevice {
public:
  explicit HipDevice(int index) : GpuDevice(Vendor::Amd), index(index) {
    eventFlags = hip::kEventDisableSystemFence;
    mostThreads = UINT32_MAX;
  }

  Result<> open(std::span<const std::string> libraries) {
    RX_TRY(openLibrary(libraries));
    RX_HIP_FUNCTIONS(RX_BIND_FUNCTION)
    RX_TRY(findDevice(index));
    hip::DeviceProperties properties{};
    RX_TRY(call(getProperties, &properties, index));
    // Our code objects suit any setting of the features in "gfx942:sramecc+:xnack-".
    std::string_view archName = properties.gcnArchName;
    targetName = archName.substr(0, archName.find(':'));
    return activate();
  }

  Result<> activate() override { return call(setDevice, index); }

private:
  std::string describeStatus(int status) const override { return getErrorString.pointer(status); }

  std::string describeVersion(int version) const override {
    return toText("HIP ", version / hip::kMajorVersion, '.',
                  version % hip::kMajorVersion / hip::kMinorVersion);
  }

  int index;
  RX_HIP_FUNCTIONS(RX_DECLARE_FUNCTION)
};

} // namespace

Result<std::shared_ptr<Device>> openHipGpu(int index, std::span<const std::string> libraries) {
  auto device = std::make_shared<HipDevice>(index);
  RX_TRY(device->open(libraries));
  return device;
}

Result<std::shared_ptr<Device>> openHipGpu(int index) {
  // ROCm's packages leave it to the user to put their folder on the loader's path.
  return openHipGpu(
      index, std::to_array<std::string>({"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                                         "/opt/rocm/lib/libamdhip64.so"}));
}

} // namespace rx
