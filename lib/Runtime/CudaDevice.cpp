#include "GpuDevice.h"

#include <array>

namespace rx {
namespace {

class CudaDevice final : public GpuDevice {
public:
  CudaDevice() : GpuDevice(Vendor::Nvidia) {}

  ~CudaDevice() override {
    if (context)
      releaseContext.pointer(device);
  }

  Result<> open(int index, std::span<const std::string> libraries) {
    RX_TRY(openLibrary(libraries));
    RX_CUDA_FUNCTIONS(RX_BIND_FUNCTION)
    device = RX_TRY(findDevice(index));
    int major = 0, minor = 0;
    RX_TRY(call(getAttribute, &major, cuda::kComputeCapabilityMajor, device));
    RX_TRY(call(getAttribute, &minor, cuda::kComputeCapabilityMinor, device));
    targetName = toText("sm_", major, minor);
    RX_TRY(call(retainContext, &context, device));
    return activate();
  }

  Result<> activate() override { return call(setContext, context); }

private:
  std::string describeStatus(int status) const override {
    const char *text = nullptr;
    getErrorString.pointer(status, &text);
    return text ? text : "unknown error";
  }

  std::string describeVersion(int version) const override {
    return toText("CUDA ", version / cuda::kMajorVersion, '.',
                  version % cuda::kMajorVersion / cuda::kMinorVersion);
  }

  /// Without this, a launch may ask for at most 48 KiB.
  Result<> configure(void *function, const KernelInfo &kernel) override {
    return call(setFunctionAttribute, function, cuda::kMaxDynamicSharedSizeBytes,
                static_cast<int>(kernel.dynamicLdsBytes));
  }

  int device = 0;
  void *context = nullptr;
  RX_CUDA_FUNCTIONS(RX_DECLARE_FUNCTION)
};

} // namespace

Result<std::shared_ptr<Device>> openCudaGpu(int index, std::span<const std::string> libraries) {
  auto device = std::make_shared<CudaDevice>();
  RX_TRY(device->open(index, libraries));
  return device;
}

Result<std::shared_ptr<Device>> openCudaGpu(int index) {
  return openCudaGpu(index, std::array<std::string, 1>{"libcuda.so.1"});
}

} // namespace rx
