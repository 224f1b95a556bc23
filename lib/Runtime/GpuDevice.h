#pragma once

#include "VendorApi.h"
#include "rx/Runtime/Device.h"
#include "rx/Support/SharedLibrary.h"

/// For the tables of VendorApi.h, in a `GpuDevice`.
#define RX_DECLARE_FUNCTION(ours, theirs, type) Function<type> ours{#theirs};
#define RX_BIND_FUNCTION(ours, ...) RX_TRY(library.bind(ours.pointer, ours.name));

namespace rx {

/// All that HIP's module API and CUDA's driver API do alike. A subclass finds the GPU.
class GpuDevice : public Device {
public:
  enum class Vendor : uint8_t { Amd, Nvidia };

  std::string target() const override { return targetName; }
  std::string description() const override { return toText(modelName, " (", targetName, ")"); }
  std::string busId() const override { return pciBusId; }
  std::string runtime() const override { return runtimeName; }

  Result<std::vector<DeviceHandle>> loadKernels(const Program &program) override;
  Result<DeviceHandle> allocate(int64_t bytes) override;
  Result<> upload(void *destination, std::string_view source, Stream stream) override;
  Result<> download(std::span<char> destination, const void *source, Stream stream) override;
  Result<> launch(const KernelLaunch &launch, Stream stream) override;
  Result<> wait(Stream stream) override { return call(streamSynchronize, stream); }
  Result<> waitForAllStreams() override { return call(synchronize); }
  bool isCapturing(Stream stream) override;

  bool isGpu() const override { return true; }
  Result<DeviceHandle> buildGraph(std::span<const KernelLaunch> launches) override;
  Result<> replay(const DeviceHandle &graph, Stream stream) override;
  Result<DeviceHandle> createEvent() override;
  Result<> record(const DeviceHandle &event, Stream stream) override;
  Result<> follow(const DeviceHandle &event, Stream stream) override;
  Result<double> microsecondsBetween(const DeviceHandle &start, const DeviceHandle &end) override;

protected:
  template <class Type>
  struct Function {
    const char *name = nullptr;
    Type *pointer = nullptr;
  };

  explicit GpuDevice(Vendor vendor) : vendor(vendor) {}

  /// Opens the library and binds the shared functions.
  Result<> openLibrary(std::span<const std::string> names);
  /// Starts the library and returns its handle for GPU number `index`.
  Result<int> findDevice(int index);

  template <class... Parameters>
  Result<> call(const Function<int(Parameters...)> &function,
                std::type_identity_t<Parameters>... arguments) const {
    if (int status = function.pointer(arguments...); status != kVendorSuccess)
      return fail(function.name, " failed: ", describeStatus(status), " (error ", status, ")");
    return {};
  }

  virtual std::string describeStatus(int status) const = 0;
  virtual std::string describeVersion(int version) const = 0;
  /// Whatever the vendor needs before `function` can be launched.
  virtual Result<> configure(void * /*function*/, const KernelInfo &) { return {}; }

  SharedLibrary library;
  std::string targetName;
  unsigned eventFlags = 0;
  /// The most threads in one launch.
  int64_t mostThreads = INT64_MAX;

private:
  /// Calls `make` with the address of a handle, then `arguments`. `destroy` will release it.
  template <class Make, class... Arguments>
  Result<DeviceHandle> create(const Make &make, const Function<int(void *)> &destroy,
                              Arguments... arguments) {
    void *handle = nullptr;
    RX_TRY(call(make, &handle, arguments...));
    return DeviceHandle(handle, destroy.pointer);
  }

  /// Checks the grid, and returns the arguments' addresses. They last until this thread's next
  /// call.
  Result<void **> prepareLaunch(const KernelLaunch &launch) const;
  /// Adds a node after `last`, which it replaces.
  template <class Node>
  Result<> appendNode(void *graph, void *&last, const KernelLaunch &launch);

  Vendor vendor;
  std::string modelName, pciBusId, runtimeName;
#define RX_DECLARE_SHARED(ours, hip, cuda, type)                                                   \
  Function<type> ours{vendor == Vendor::Amd ? #hip : #cuda};
  RX_SHARED_FUNCTIONS(RX_DECLARE_SHARED)
#undef RX_DECLARE_SHARED
};

} // namespace rx
