#pragma once

#include "rx/Runtime/Device.h"
#include "rx/Support/SharedLibrary.h"

namespace rx {

/// All that HIP's module API and CUDA's driver API do alike. A subclass finds the GPU.
class GpuDevice : public Device {
public:
  enum class Vendor : uint8_t { Amd, Nvidia };

  std::string target() const override { return targetName; }
  std::string description() const override { return toText(modelName, " (", targetName, ")"); }
  std::string busId() const override { return pciBusId; }

  Result<std::vector<DeviceHandle>> loadKernels(const Program &program) override;
  Result<DeviceHandle> allocate(int64_t bytes) override;
  Result<> upload(void *destination, std::string_view source) override;
  Result<> download(std::span<char> destination, const void *source) override;
  Result<> launch(const KernelLaunch &launch, Stream stream) override;
  Result<> wait(Stream stream) override { return call(api.streamSynchronize, stream); }
  Result<> waitForAllStreams() override { return call(api.synchronize); }
  bool canReplay(Stream stream) override;
  Result<DeviceHandle> capture(const std::function<Result<>(Stream)> &enqueue) override;
  Result<> replay(const DeviceHandle &graph, Stream stream) override;
  bool canTime() const override { return true; }
  Result<DeviceHandle> createEvent() override;
  Result<> record(const DeviceHandle &event, Stream stream) override;
  Result<double> microsecondsBetween(const DeviceHandle &start, const DeviceHandle &end) override;

protected:
  /// A function of the vendor's library that returns a status, which is 0 for success.
  template <class... Parameters>
  struct Function {
    int (*pointer)(Parameters...) = nullptr;
    const char *name = nullptr;
  };

  explicit GpuDevice(Vendor vendor) : vendor(vendor) {}

  /// Opens the library and binds the shared functions.
  Result<> openLibrary(std::span<const std::string> names);
  /// Starts the library and returns its handle for GPU number `index`.
  Result<int> findDevice(int index);

  template <class... Parameters>
  Result<> bind(Function<Parameters...> &function, const char *name) {
    function.name = name;
    return library.bind(function.pointer, name);
  }

  template <class... Parameters>
  Result<> call(const Function<Parameters...> &function,
                std::type_identity_t<Parameters>... arguments) const {
    if (int status = function.pointer(arguments...))
      return fail(function.name, " failed: ", describeStatus(status), " (error ", status, ")");
    return {};
  }

  virtual std::string describeStatus(int status) const = 0;
  /// Whatever the vendor needs before `function` can be launched.
  virtual Result<> configure(void * /*function*/, const KernelInfo &) { return {}; }

  SharedLibrary library;
  std::string targetName, modelName, pciBusId;
  unsigned eventFlags = 0;
  /// The most threads in one launch.
  int64_t mostThreads = INT64_MAX;

private:
  struct Api {
    Function<unsigned> init;
    Function<int *, int> deviceGet;
    Function<char *, int, int> deviceGetName, deviceGetPciBusId;
    Function<> synchronize;
    Function<void **, const void *> moduleLoadData;
    Function<void **, void *, const char *> moduleGetFunction;
    Function<void **, size_t> memAlloc;
    Function<void *, const void *, size_t> memcpyHtoD, memcpyDtoH;
    Function<void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
             void **, void **>
        launchKernel;
    Function<void **, unsigned> streamCreate, eventCreate;
    Function<void *, int> streamBeginCapture;
    Function<void *, void **> streamEndCapture;
    Function<void *, int *> streamIsCapturing;
    Function<void **, void *, unsigned long long> graphInstantiate;
    Function<void *, void *> graphLaunch, eventRecord;
    Function<float *, void *, void *> eventElapsedTime;
    Function<void *> streamSynchronize, eventSynchronize;
    Function<void *> moduleUnload, memFree, streamDestroy, graphDestroy, graphExecDestroy,
        eventDestroy;
  };

  /// Calls `make` with the address of a handle, then `arguments`. `destroy` will release it.
  template <class Make, class... Arguments>
  Result<DeviceHandle> create(const Make &make, const Function<void *> &destroy,
                              Arguments... arguments) {
    void *handle = nullptr;
    RX_TRY(call(make, &handle, arguments...));
    return DeviceHandle(handle, destroy.pointer);
  }

  Vendor vendor;
  Api api;
  /// Kept between launches so that they allocate nothing.
  std::vector<void *> argumentAddresses;
};

} // namespace rx
