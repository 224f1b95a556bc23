#include "GpuDevice.h"

#include "rx/Support/OutOfMemory.h"

#include <array>

namespace rx {

Result<> GpuDevice::openLibrary(std::span<const std::string> names) {
  library = RX_TRY(SharedLibrary::open(names, SharedLibrary::Lifetime::Process));
  RX_SHARED_FUNCTIONS(RX_BIND_FUNCTION)
  return {};
}

Result<int> GpuDevice::findDevice(int index) {
  RX_TRY(call(init, 0));
  int version = 0, count = 0, device = 0;
  RX_TRY(call(getVersion, &version));
  runtimeName = toText(describeVersion(version), " (", library.path(), ")");
  RX_TRY(call(deviceGetCount, &count));
  if (index < 0 || index >= count)
    return fail(describeVersion(version), " sees ", count, ", and none is number ", index);
  RX_TRY(call(deviceGet, &device, index));
  std::array<char, 256> name{};
  RX_TRY(call(deviceGetName, name.data(), name.size() - 1, device));
  modelName = name.data();
  RX_TRY(call(deviceGetPciBusId, name.data(), name.size() - 1, device));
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
    DeviceHandle handle = RX_TRY(create(moduleLoadData, moduleUnload, image.data()));
    modules->push_back({std::move(image), std::move(handle)});
  }

  std::vector<DeviceHandle> functions;
  for (const KernelInfo &kernel : program.kernels) {
    void *function = nullptr;
    RX_TRY(call(moduleGetFunction, &function, (*modules)[kernel.codeObject].handle.get(),
                kernel.name.c_str()));
    RX_TRY(configure(function, kernel));
    functions.emplace_back(modules, function);
  }
  return functions;
}

Result<DeviceHandle> GpuDevice::allocate(int64_t bytes) {
  // CUDA refuses to allocate nothing.
  Result<DeviceHandle> memory = create(memAlloc, memFree, std::max<int64_t>(bytes, 1));
  if (!memory)
    return fail(kCannotAllocate, bytes, " bytes on the GPU: ", memory.error(),
                "; free some of its memory, or compile for smaller dimensions");
  return memory;
}

Result<> GpuDevice::upload(void *destination, std::string_view source, Stream stream) {
  if (!source.empty())
    RX_TRY(call(memcpyHtoD, destination, source.data(), source.size(), stream));
  return wait(stream);
}

Result<> GpuDevice::download(std::span<char> destination, const void *source, Stream stream) {
  if (!destination.empty())
    RX_TRY(call(memcpyDtoH, destination.data(), source, destination.size(), stream));
  return wait(stream);
}

Result<void **> GpuDevice::prepareLaunch(const KernelLaunch &launch) const {
  const KernelInfo &kernel = *launch.kernel;
  if (launch.blocks > std::min<int64_t>(INT32_MAX, mostThreads / kernel.threads))
    return fail("kernel ", kernel.name, " needs ", launch.blocks, " blocks of ", kernel.threads,
                " threads, more than one launch can have; compile for smaller dimensions");
  thread_local std::vector<void *> addresses;
  addresses.clear();
  for (const KernelLaunch::Argument &argument : launch.arguments)
    addresses.push_back(const_cast<int64_t *>(&argument.value));
  return addresses.data();
}

Result<> GpuDevice::launch(const KernelLaunch &launch, Stream stream) {
  const KernelInfo &kernel = *launch.kernel;
  void **arguments = RX_TRY(prepareLaunch(launch));
  Result<> launched = call(launchKernel, launch.function, launch.blocks, 1, 1, kernel.threads, 1, 1,
                           kernel.dynamicLdsBytes, stream, arguments, nullptr);
  if (!launched)
    return fail("kernel ", kernel.name, ": ", launched.error());
  return {};
}

bool GpuDevice::isCapturing(Stream stream) {
  // The query fails on the default stream while one that it would wait for is captured.
  int status = kNotCapturing;
  return !call(streamIsCapturing, stream, &status) || status != kNotCapturing;
}

template <class Node>
Result<> GpuDevice::appendNode(void *graph, void *&last, const KernelLaunch &launch) {
  Node node;
  node.function = launch.function;
  node.arguments = RX_TRY(prepareLaunch(launch));
  node.grid.x = launch.blocks;
  node.block.x = launch.kernel->threads;
  node.ldsBytes = launch.kernel->dynamicLdsBytes;
  void *before = last;
  return call(graphAddKernelNode, &last, graph, before ? &before : nullptr, before ? 1 : 0, &node);
}

// Capturing a stream would be shorter, but while it lasts, a blocking call in any other thread of
// the process fails and spoils it.
Result<DeviceHandle> GpuDevice::buildGraph(std::span<const KernelLaunch> launches) {
  DeviceHandle graph = RX_TRY(create(graphCreate, graphDestroy, 0));
  void *last = nullptr;
  for (const KernelLaunch &launch : launches)
    RX_TRY(vendor == Vendor::Amd ? appendNode<hip::KernelNode>(graph.get(), last, launch)
                                 : appendNode<cuda::KernelNode>(graph.get(), last, launch));
  return create(graphInstantiate, graphExecDestroy, graph.get(), 0);
}

Result<> GpuDevice::replay(const DeviceHandle &graph, Stream stream) {
  return call(graphLaunch, graph.get(), stream);
}

Result<DeviceHandle> GpuDevice::createEvent() {
  return create(eventCreate, eventDestroy, eventFlags);
}

Result<> GpuDevice::record(const DeviceHandle &event, Stream stream) {
  return call(eventRecord, event.get(), stream);
}

Result<> GpuDevice::follow(const DeviceHandle &event, Stream stream) {
  return call(streamWaitEvent, stream, event.get(), 0);
}

Result<double> GpuDevice::microsecondsBetween(const DeviceHandle &start, const DeviceHandle &end) {
  RX_TRY(call(eventSynchronize, end.get()));
  float milliseconds = 0;
  RX_TRY(call(eventElapsedTime, &milliseconds, start.get(), end.get()));
  return 1e3 * milliseconds;
}

Result<std::shared_ptr<Device>> openGpu(int index) {
  auto hip = openHipGpu(index);
  if (hip)
    return hip;
  auto cuda = openCudaGpu(index);
  if (cuda)
    return cuda;
  return fail("there is no GPU (", hip.error(), "; ", cuda.error(), ")");
}

} // namespace rx
