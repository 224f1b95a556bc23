// Stands in for libamdhip64 and libcuda. Memory is the host's, and work is done as it is queued.
// It knows the few kernels below by name; any other kernel does nothing. Each takes 5 us.
// With $MOCK_GPU_EMULATES, it runs the host libraries that test/e2e/mock_clang.py builds instead.

#include "MockGpu.h"

#include "emulator/abi.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

extern "C" {
MockGpu mockGpu = {std::getenv("MOCK_GPU_ARCH") ? std::getenv("MOCK_GPU_ARCH")
                                                : MockGpu().archName};
}

namespace {
using Arguments = std::vector<int64_t>;
using Queue = std::vector<std::function<void()>>;

struct Kernel {
  size_t argumentCount;
  void (*runBlock)(const Arguments &, int64_t block);
  RxLaunch emulated;
  float microseconds;
};

const bool kEmulates = std::getenv("MOCK_GPU_EMULATES");

/// The library's path follows the code object, which its section headers end.
void *openLibraryOf(const void *image) {
  const auto *header = static_cast<const Elf64_Ehdr *>(image);
  size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
  return dlopen(static_cast<const char *>(image) + size, RTLD_NOW);
}

const Kernel *findEmulated(void *library, const std::string &name) {
  static std::list<Kernel> kernels;
  return &kernels.emplace_back(
      *static_cast<int *>(dlsym(library, ("arguments_" + name).c_str())), nullptr,
      reinterpret_cast<RxLaunch>(dlsym(library, ("rx_launch_" + name).c_str())),
      *static_cast<float *>(dlsym(library, ("microseconds_" + name).c_str())));
}

int64_t *at(int64_t address) { return reinterpret_cast<int64_t *>(address); }

// Each block handles one 64-bit integer.
const std::map<std::string, Kernel> kKernels = {
    {"add", {3, [](const Arguments &a, int64_t i) { at(a[2])[i] = at(a[0])[i] + at(a[1])[i]; }}},
    {"addScalar", {3, [](const Arguments &a, int64_t i) { at(a[2])[i] = at(a[0])[i] + a[1]; }}},
    {"faultIfNegative", {2, [](const Arguments &a, int64_t i) {
                           *reinterpret_cast<int *>(a[1]) |= at(a[0])[i] < 0;
                         }}}};
const Kernel kUnknownKernel = {0, [](const Arguments &, int64_t) {}};

constexpr int kInvalidValue = 1, kOutOfMemory = 2, kCaptureUnsupported = 900;

std::map<void *, size_t> allocations;
std::map<void *, Queue> captures;
double clockMicroseconds = 0;

template <class T>
int create(void **handle, T value = {}) {
  ++mockGpu.liveObjects;
  *handle = new T(std::move(value));
  return 0;
}

template <class T>
int destroy(void *handle) {
  --mockGpu.liveObjects;
  delete static_cast<T *>(handle);
  return 0;
}
} // namespace

/// Defines a function under HIP's name, and gives it CUDA's too.
#define SHARED(hip, cuda, ...)                                                                     \
  [[gnu::alias(#hip)]] int cuda(__VA_ARGS__);                                                      \
  int hip(__VA_ARGS__)

extern "C" {
SHARED(hipInit, cuInit, unsigned) { return 0; }
SHARED(hipDeviceGet, cuDeviceGet, int *device, int index) {
  return (*device = index) >= (kEmulates ? 2 : 1);
}
SHARED(hipDeviceGetName, cuDeviceGetName, char *name, int size, int) {
  std::strncpy(name, "Mock GPU", size);
  return 0;
}
SHARED(hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, char *id, int size, int device) {
  std::snprintf(id, size, "mock:%d", device);
  return 0;
}
SHARED(hipDeviceSynchronize, cuCtxSynchronize) { return 0; }
SHARED(hipModuleLoadData, cuModuleLoadData, void **module, const void *image) {
  // HIP reopens the file behind a mapped image by name, which fails once it is deleted or replaced.
  std::ifstream maps("/proc/self/maps");
  uintptr_t begin = 0, end = 0, address = reinterpret_cast<uintptr_t>(image);
  char dash = 0;
  for (std::string rest; maps >> std::hex >> begin >> dash >> end && std::getline(maps, rest);)
    if (begin <= address && address < end && rest.ends_with(".rxp"))
      return kInvalidValue;
  return create(module, kEmulates ? openLibraryOf(image) : nullptr);
}
SHARED(hipModuleUnload, cuModuleUnload, void *module) { return destroy<void *>(module); }
SHARED(hipModuleGetFunction, cuModuleGetFunction, const void **function, void **module,
       const char *name) {
  *function = kEmulates                 ? findEmulated(*module, name)
              : kKernels.contains(name) ? &kKernels.at(name)
                                        : &kUnknownKernel;
  return 0;
}
SHARED(hipMalloc, cuMemAlloc_v2, void **memory, size_t bytes) {
  if (bytes == 0)
    return kInvalidValue;
  if (mockGpu.liveBytes + static_cast<int64_t>(bytes) > mockGpu.memoryLimit)
    return kOutOfMemory;
  *memory = std::calloc(bytes, 1);
  // A real GPU hands out memory as it was left.
  if (kEmulates && bytes < 1 << 20)
    std::memset(*memory, 0x5a, bytes);
  mockGpu.liveBytes += static_cast<int64_t>(allocations[*memory] = bytes);
  return 0;
}
SHARED(hipFree, cuMemFree_v2, void *memory) {
  mockGpu.liveBytes -= static_cast<int64_t>(allocations.extract(memory).mapped());
  std::free(memory);
  return 0;
}
SHARED(hipMemcpyHtoD, cuMemcpyHtoD_v2, void *to, const void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}
SHARED(hipMemcpyDtoH, cuMemcpyDtoH_v2, void *to, const void *from, size_t bytes) {
  return hipMemcpyHtoD(to, from, bytes);
}
SHARED(hipModuleLaunchKernel, cuLaunchKernel, const Kernel *kernel, unsigned gridX, unsigned gridY,
       unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ, unsigned, void *stream,
       void **parameters, void **extra) {
  if (gridX == 0 || blockX == 0 || gridY * gridZ * blockY * blockZ != 1 || extra)
    return kInvalidValue;
  Arguments arguments;
  for (size_t i = 0; i < kernel->argumentCount; ++i)
    arguments.push_back(*static_cast<int64_t *>(parameters[i]));
  auto run = [=]() mutable {
    clockMicroseconds += kernel->emulated ? kernel->microseconds : 5;
    if (!kernel->emulated) {
      for (unsigned block = 0; block < gridX; ++block)
        kernel->runBlock(arguments, block);
      return 0;
    }
    std::vector<void *> addresses;
    for (int64_t &argument : arguments)
      addresses.push_back(&argument);
    RxLaunchOptions options{.hostThreads = 1};
    return kernel->emulated(addresses.data(), 0, gridX, &options) ? kInvalidValue : 0;
  };
  if (captures.contains(stream)) {
    captures[stream].emplace_back(run);
    return 0;
  }
  ++mockGpu.launches;
  mockGpu.lastStream = stream;
  return run();
}
SHARED(hipStreamCreateWithFlags, cuStreamCreate, void **stream, unsigned) {
  return create<int>(stream);
}
SHARED(hipStreamDestroy, cuStreamDestroy_v2, void *stream) { return destroy<int>(stream); }
SHARED(hipStreamSynchronize, cuStreamSynchronize, void *stream) {
  return captures.contains(stream) ? kCaptureUnsupported : 0;
}
SHARED(hipStreamBeginCapture, cuStreamBeginCapture_v2, void *stream, int) {
  return stream && captures.try_emplace(stream).second ? 0 : kCaptureUnsupported;
}
SHARED(hipStreamEndCapture, cuStreamEndCapture, void *stream, void **graph) {
  return create(graph, captures.extract(stream).mapped());
}
SHARED(hipStreamIsCapturing, cuStreamIsCapturing, void *, int *status) {
  *status = mockGpu.callerIsCapturing;
  return 0;
}
SHARED(hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, void **executable, Queue *graph,
       unsigned long long) {
  ++mockGpu.instantiations;
  return create(executable, *graph);
}
SHARED(hipGraphLaunch, cuGraphLaunch, Queue *executable, void *stream) {
  ++mockGpu.replays;
  mockGpu.lastStream = stream;
  for (const auto &run : *executable)
    run();
  return 0;
}
SHARED(hipGraphDestroy, cuGraphDestroy, void *graph) { return destroy<Queue>(graph); }
SHARED(hipGraphExecDestroy, cuGraphExecDestroy, void *graph) { return destroy<Queue>(graph); }
SHARED(hipEventCreateWithFlags, cuEventCreate, void **event, unsigned) {
  return create<double>(event);
}
SHARED(hipEventDestroy, cuEventDestroy_v2, void *event) { return destroy<double>(event); }
SHARED(hipEventRecord, cuEventRecord, double *event, void *) {
  *event = clockMicroseconds;
  return 0;
}
SHARED(hipEventSynchronize, cuEventSynchronize, void *) { return 0; }
SHARED(hipEventElapsedTime, cuEventElapsedTime, float *time, const double *start,
       const double *end) {
  *time = static_cast<float>((*end - *start) / 1000);
  return 0;
}

int hipSetDevice(int) { return 0; }
const char *hipGetErrorString(int status) {
  return status == kOutOfMemory ? "out of memory" : "mock failure";
}
int hipGetDevicePropertiesR0600(char *properties, int) {
  std::memset(properties, 'x', 1472);
  std::strncpy(properties + 1160, mockGpu.archName, 256);
  return 0;
}

int cuGetErrorString(int status, const char **text) {
  *text = hipGetErrorString(status);
  return 0;
}
int cuDeviceGetAttribute(int *value, int attribute, int) {
  *value = attribute == 75 ? 9 : 0;
  return 0;
}
int cuDevicePrimaryCtxRetain(void **context, int) {
  ++mockGpu.liveObjects;
  *context = &mockGpu;
  return 0;
}
int cuDevicePrimaryCtxRelease_v2(int) {
  --mockGpu.liveObjects;
  return 0;
}
int cuCtxSetCurrent(void *context) { return context == &mockGpu ? 0 : kInvalidValue; }
int cuFuncSetAttribute(void *, int attribute, int value) {
  mockGpu.dynamicLdsLimit = std::max(mockGpu.dynamicLdsLimit, value);
  return attribute == 8 ? 0 : kInvalidValue;
}
}
