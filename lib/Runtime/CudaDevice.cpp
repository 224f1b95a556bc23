#include "GpuDevice.h"

namespace rx {
namespace {

// From `CUdevice_attribute` and `CUfunction_attribute`.
constexpr int kComputeCapabilityMajor = 75;
constexpr int kComputeCapabilityMinor = 76;
constexpr int kMaxDynamicSharedSizeBytes = 8;

class CudaDevice final : public GpuDevice {
public:
  CudaDevice() : GpuDevice(Vendor::Nvidia) {}

  ~CudaDevice() override {
    if (context)
      releaseContext.pointer(device);
  }

  Result<> open(int index, std::span<const std::string> libraries) {
    RX_TRY(openLibrary(libraries));
    Function<int *, int, int> getAttribute;
    Function<void **, int> retainContext;
    RX_TRY(bind(getAttribute, "cuDeviceGetAttribute"));
    RX_TRY(bind(retainContext, "cuDevicePrimaryCtxRetain"));
    RX_TRY(bind(releaseContext, "cuDevicePrimaryCtxRelease_v2"));
    RX_TRY(bind(setContext, "cuCtxSetCurrent"));
    RX_TRY(bind(setFunctionAttribute, "cuFuncSetAttribute"));
    RX_TRY(bind(getErrorString, "cuGetErrorString"));

    device = RX_TRY(findDevice(index));
    int major = 0, minor = 0;
    RX_TRY(call(getAttribute, &major, kComputeCapabilityMajor, device));
    RX_TRY(call(getAttribute, &minor, kComputeCapabilityMinor, device));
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

  /// Without this, a launch may ask for at most 48 KiB.
  Result<> configure(void *function, const KernelInfo &kernel) override {
    return call(setFunctionAttribute, function, kMaxDynamicSharedSizeBytes,
                static_cast<int>(kernel.dynamicLdsBytes));
  }

  int device = 0;
  void *context = nullptr;
  Function<int> releaseContext;
  Function<void *> setContext;
  Function<void *, int, int> setFunctionAttribute;
  Function<int, const char **> getErrorString;
};

} // namespace

Result<std::shared_ptr<Device>> openCudaGpu(int index, std::span<const std::string> libraries) {
  auto device = std::make_shared<CudaDevice>();
  RX_TRY(device->open(index, libraries));
  return device;
}

} // namespace rx
