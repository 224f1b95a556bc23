#include "GpuDevice.h"

#include <array>

namespace rx {

constexpr unsigned kNonBlockingStream = 1;
/// Other threads of the caller's may go on using the GPU during a capture.
constexpr int kThreadLocalCapture = 1;

Result<> GpuDevice::openLibrary(std::span<const std::string> names) {
  library = RX_TRY(SharedLibrary::open(names, SharedLibrary::Lifetime::Process));
  Result<> bound;
  auto share = [&](auto &function, const char *hip, const char *cuda) {
    if (bound)
      bound = bind(function, vendor == Vendor::Amd ? hip : cuda);
  };
  share(api.init, "hipInit", "cuInit");
  share(api.deviceGet, "hipDeviceGet", "cuDeviceGet");
  share(api.deviceGetName, "hipDeviceGetName", "cuDeviceGetName");
  share(api.deviceGetPciBusId, "hipDeviceGetPCIBusId", "cuDeviceGetPCIBusId");
  share(api.synchronize, "hipDeviceSynchronize", "cuCtxSynchronize");
  share(api.moduleLoadData, "hipModuleLoadData", "cuModuleLoadData");
  share(api.moduleGetFunction, "hipModuleGetFunction", "cuModuleGetFunction");
  share(api.moduleUnload, "hipModuleUnload", "cuModuleUnload");
  share(api.memAlloc, "hipMalloc", "cuMemAlloc_v2");
  share(api.memFree, "hipFree", "cuMemFree_v2");
  share(api.memcpyHtoD, "hipMemcpyHtoD", "cuMemcpyHtoD_v2");
  share(api.memcpyDtoH, "hipMemcpyDtoH", "cuMemcpyDtoH_v2");
  share(api.launchKernel, "hipModuleLaunchKernel", "cuLaunchKernel");
  share(api.streamCreate, "hipStreamCreateWithFlags", "cuStreamCreate");
  share(api.streamDestroy, "hipStreamDestroy", "cuStreamDestroy_v2");
  share(api.streamSynchronize, "hipStreamSynchronize", "cuStreamSynchronize");
  share(api.streamBeginCapture, "hipStreamBeginCapture", "cuStreamBeginCapture_v2");
  share(api.streamEndCapture, "hipStreamEndCapture", "cuStreamEndCapture");
  share(api.streamIsCapturing, "hipStreamIsCapturing", "cuStreamIsCapturing");
  share(api.graphInstantiate, "hipGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags");
  share(api.graphLaunch, "hipGraphLaunch", "cuGraphLaunch");
  share(api.graphDestroy, "hipGraphDestroy", "cuGraphDestroy");
  share(api.graphExecDestroy, "hipGraphExecDestroy", "cuGraphExecDestroy");
  share(api.eventCreate, "hipEventCreateWithFlags", "cuEventCreate");
  share(api.eventRecord, "hipEventRecord", "cuEventRecord");
  share(api.eventSynchronize, "hipEventSynchronize", "cuEventSynchronize");
  share(api.eventElapsedTime, "hipEventElapsedTime", "cuEventElapsedTime");
  share(api.eventDestroy, "hipEventDestroy", "cuEventDestroy_v2");
  return bound;
}

Result<int> GpuDevice::findDevice(int index) {
  RX_TRY(call(api.init, 0));
  int device = 0;
  RX_TRY(call(api.deviceGet, &device, index));
  std::array<char, 256> name{};
  RX_TRY(call(api.deviceGetName, name.data(), name.size() - 1, device));
  modelName = name.data();
  RX_TRY(call(api.deviceGetPciBusId, name.data(), name.size() - 1, device));
  pciBusId = name.data();
  return device;
}

Result<std::vector<DeviceHandle>> GpuDevice::loadKernels(const Program &program) {
  // HIP's loader keeps a pointer to the image, so that is released after the module. It is a copy,
  // because given a mapped address the loader reopens the file by name, which may be gone.
  struct Module {
    std::vector<char> image;
    DeviceHandle handle;
  };
  auto modules = std::make_shared<std::vector<Module>>();
  for (const Bytes &mapped : program.codeObjects) {
    std::vector<char> image(mapped.view.begin(), mapped.view.end());
    DeviceHandle handle = RX_TRY(create(api.moduleLoadData, api.moduleUnload, image.data()));
    modules->push_back({std::move(image), std::move(handle)});
  }

  std::vector<DeviceHandle> functions;
  for (const KernelInfo &kernel : program.kernels) {
    void *function = nullptr;
    RX_TRY(call(api.moduleGetFunction, &function, (*modules)[kernel.codeObject].handle.get(),
                kernel.name.c_str()));
    RX_TRY(configure(function, kernel));
    functions.emplace_back(modules, function);
  }
  return functions;
}

Result<DeviceHandle> GpuDevice::allocate(int64_t bytes) {
  // CUDA refuses to allocate nothing.
  Result<DeviceHandle> memory = create(api.memAlloc, api.memFree, std::max<int64_t>(bytes, 1));
  if (!memory)
    return fail("cannot allocate ", bytes, " bytes on the GPU: ", memory.error(),
                "; free some of its memory, or compile for smaller dimensions");
  return memory;
}

Result<> GpuDevice::upload(void *destination, std::string_view source) {
  if (source.empty())
    return {};
  RX_TRY(call(api.memcpyHtoD, destination, source.data(), source.size()));
  // A copy from pageable memory may return once the bytes are staged, before they arrive.
  return wait(nullptr);
}

Result<> GpuDevice::download(std::span<char> destination, const void *source) {
  if (destination.empty())
    return {};
  return call(api.memcpyDtoH, destination.data(), source, destination.size());
}

Result<> GpuDevice::launch(const KernelLaunch &launch, Stream stream) {
  const KernelInfo &kernel = *launch.kernel;
  if (launch.blocks > std::min<int64_t>(INT32_MAX, mostThreads / kernel.threads))
    return fail("kernel ", kernel.name, " needs ", launch.blocks, " blocks of ", kernel.threads,
                " threads, more than one launch can have; compile for smaller dimensions");
  argumentAddresses.clear();
  for (const KernelLaunch::Argument &argument : launch.arguments)
    argumentAddresses.push_back(const_cast<int64_t *>(&argument.value));
  Result<> launched = call(api.launchKernel, launch.function, launch.blocks, 1, 1, kernel.threads,
                           1, 1, kernel.dynamicLdsBytes, stream, argumentAddresses.data(), nullptr);
  if (!launched)
    return fail("kernel ", kernel.name, ": ", launched.error());
  return {};
}

bool GpuDevice::canReplay(Stream stream) {
  int capturing = 0;
  return call(api.streamIsCapturing, stream, &capturing) && capturing == 0;
}

Result<DeviceHandle> GpuDevice::capture(const std::function<Result<>(Stream)> &enqueue) {
  // The caller's stream may be the default one, which cannot be captured.
  DeviceHandle stream = RX_TRY(create(api.streamCreate, api.streamDestroy, kNonBlockingStream));
  RX_TRY(call(api.streamBeginCapture, stream.get(), kThreadLocalCapture));
  Result<> enqueued = enqueue(stream.get());
  void *captured = nullptr;
  Result<> ended = call(api.streamEndCapture, stream.get(), &captured);
  DeviceHandle graph = ended ? DeviceHandle(captured, api.graphDestroy.pointer) : nullptr;
  RX_TRY(enqueued);
  RX_TRY(ended);
  return create(api.graphInstantiate, api.graphExecDestroy, graph.get(), 0);
}

Result<> GpuDevice::replay(const DeviceHandle &graph, Stream stream) {
  return call(api.graphLaunch, graph.get(), stream);
}

Result<DeviceHandle> GpuDevice::createEvent() {
  return create(api.eventCreate, api.eventDestroy, eventFlags);
}

Result<> GpuDevice::record(const DeviceHandle &event, Stream stream) {
  return call(api.eventRecord, event.get(), stream);
}

Result<double> GpuDevice::microsecondsBetween(const DeviceHandle &start, const DeviceHandle &end) {
  RX_TRY(call(api.eventSynchronize, end.get()));
  float milliseconds = 0;
  RX_TRY(call(api.eventElapsedTime, &milliseconds, start.get(), end.get()));
  return 1e3 * milliseconds;
}

Result<std::shared_ptr<Device>> openGpu(int index) {
  const std::array<std::string, 3> hipNames = {"libamdhip64.so", "libamdhip64.so.7",
                                               "libamdhip64.so.6"};
  const std::array<std::string, 1> cudaNames = {"libcuda.so.1"};
  auto hip = openHipGpu(index, hipNames);
  if (hip)
    return hip;
  auto cuda = openCudaGpu(index, cudaNames);
  if (cuda)
    return cuda;
  return fail("there is no GPU (", hip.error(), "; ", cuda.error(), ")");
}

} // namespace rx
