// Stands in for libamdhip64 and libcuda. Memory is the host's, and work is done as it is queued.
// It knows the few kernels below by name; any other kernel does nothing. Each takes 5 us.
// With $MOCK_GPU_EMULATES, it runs the host libraries that test/e2e/mock_clang.py builds instead.

#include "MockGpu.h"

#include "../../../lib/Runtime/VendorApi.h"
#include "emulator/abi.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

extern "C" {
MockGpu mockGpu = {std::getenv("MOCK_GPU_ARCH") ? std::getenv("MOCK_GPU_ARCH")
                                                : MockGpu().archName};
}

namespace {
using Arguments = std::vector<int64_t>;
using Work = std::function<int()>;
using Graph = std::vector<Work>;

/// Guards the bookkeeping. Kernels run outside it, so that a sanitizer sees their races.
std::mutex mutex;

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
  std::lock_guard lock(mutex);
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

constexpr int kInvalidValue = 1, kOutOfMemory = 2, kNotReady = 600;

struct Event {
  double microseconds = 0;
  /// How often it was recorded, and how many of those the GPU has reached.
  int recorded = 0, reached = 0;
};

std::map<void *, size_t> allocations;
std::map<void *, std::deque<Work>> queues;
thread_local double clockMicroseconds = 0;

template <class T>
int create(void **handle, T value = {}) {
  std::lock_guard lock(mutex);
  ++mockGpu.liveObjects;
  *handle = new T(std::move(value));
  return 0;
}

template <class T>
int destroy(void *handle) {
  std::lock_guard lock(mutex);
  --mockGpu.liveObjects;
  delete static_cast<T *>(handle);
  return 0;
}

void count(int &counter, void *stream) {
  std::lock_guard lock(mutex);
  ++counter;
  mockGpu.lastStream = stream;
}

int enqueue(void *stream, const Work &work) {
  if (!mockGpu.interleaves)
    return work();
  queues[stream].push_back(work);
  return 0;
}

int drain() {
  while (!queues.empty()) {
    for (auto &[stream, queue] : queues)
      if (queue.front()() != kNotReady)
        queue.pop_front();
    std::erase_if(queues, [](const auto &entry) { return entry.second.empty(); });
  }
  return 0;
}

/// Empty if the launch is not one that the runtime should make.
Work workOf(const void *function, rx::Extent3 grid, rx::Extent3 block, void **parameters,
            void **extra) {
  if (grid.x == 0 || block.x == 0 || grid.y * grid.z * block.y * block.z != 1 || extra)
    return {};
  const auto *kernel = static_cast<const Kernel *>(function);
  Arguments arguments;
  for (size_t i = 0; i < kernel->argumentCount; ++i)
    arguments.push_back(*static_cast<int64_t *>(parameters[i]));
  return [=]() mutable {
    clockMicroseconds += kernel->emulated ? kernel->microseconds : 5;
    if (!kernel->emulated) {
      for (unsigned index = 0; index < grid.x; ++index)
        kernel->runBlock(arguments, index);
      return 0;
    }
    std::vector<void *> addresses;
    for (int64_t &argument : arguments)
      addresses.push_back(&argument);
    RxLaunchOptions options{.hostThreads = 1};
    return kernel->emulated(addresses.data(), 0, grid.x, &options) ? kInvalidValue : 0;
  };
}

/// A node's handle is its number, from 1. Each must follow the one before.
template <class Node>
int addNode(size_t *handle, Graph *graph, const size_t *before, size_t count, const Node *node) {
  Work work = workOf(node->function, node->grid, node->block, node->arguments, node->extra);
  if (!work || count != (graph->empty() ? 0 : 1) || (count && *before != graph->size()))
    return kInvalidValue;
  graph->push_back(work);
  *handle = graph->size();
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
  *device = index;
  return 0;
}
SHARED(hipGetDeviceCount, cuDeviceGetCount, int *count) {
  *count = kEmulates ? 2 : 1;
  return 0;
}
SHARED(hipDeviceGetName, cuDeviceGetName, char *name, int size, int) {
  std::strncpy(name, "Mock GPU", size);
  return 0;
}
SHARED(hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, char *id, int size, int device) {
  std::snprintf(id, size, "mock:%d", device);
  return 0;
}
SHARED(hipDeviceSynchronize, cuCtxSynchronize) { return drain(); }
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
  std::lock_guard lock(mutex);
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
  std::lock_guard lock(mutex);
  mockGpu.liveBytes -= static_cast<int64_t>(allocations.extract(memory).mapped());
  std::free(memory);
  return 0;
}
SHARED(hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, void *to, const void *from, size_t bytes,
       void *stream) {
  return enqueue(stream, [=] { return std::memcpy(to, from, bytes) ? 0 : kInvalidValue; });
}
SHARED(hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, void *to, const void *from, size_t bytes,
       void *stream) {
  return hipMemcpyHtoDAsync(to, from, bytes, stream);
}
SHARED(hipModuleLaunchKernel, cuLaunchKernel, const void *function, unsigned gridX, unsigned gridY,
       unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ, unsigned, void *stream,
       void **parameters, void **extra) {
  Work work = workOf(function, {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, parameters, extra);
  count(mockGpu.launches, stream);
  return work ? enqueue(stream, work) : kInvalidValue;
}
SHARED(hipStreamCreateWithFlags, cuStreamCreate, void **stream, unsigned) {
  return create<int>(stream);
}
SHARED(hipStreamDestroy, cuStreamDestroy_v2, void *stream) { return destroy<int>(stream); }
SHARED(hipStreamSynchronize, cuStreamSynchronize, void *) { return drain(); }
SHARED(hipStreamIsCapturing, cuStreamIsCapturing, void *, int *status) {
  *status = mockGpu.callerIsCapturing;
  return 0;
}
SHARED(hipStreamWaitEvent, cuStreamWaitEvent, void *stream, Event *event, unsigned) {
  count(mockGpu.follows, stream);
  return enqueue(
      stream, [event, goal = event->recorded] { return event->reached >= goal ? 0 : kNotReady; });
}
SHARED(hipGraphCreate, cuGraphCreate, void **graph, unsigned) { return create<Graph>(graph); }
SHARED(hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, void **executable, Graph *graph,
       unsigned long long) {
  count(mockGpu.instantiations, nullptr);
  return create(executable, *graph);
}
SHARED(hipGraphLaunch, cuGraphLaunch, Graph *executable, void *stream) {
  count(mockGpu.replays, stream);
  for (const Work &work : *executable)
    enqueue(stream, work);
  return 0;
}
SHARED(hipGraphDestroy, cuGraphDestroy, void *graph) { return destroy<Graph>(graph); }
SHARED(hipGraphExecDestroy, cuGraphExecDestroy, void *graph) { return destroy<Graph>(graph); }
SHARED(hipEventCreateWithFlags, cuEventCreate, void **event, unsigned) {
  return create<Event>(event);
}
SHARED(hipEventDestroy, cuEventDestroy_v2, void *event) { return destroy<Event>(event); }
SHARED(hipEventRecord, cuEventRecord, Event *event, void *stream) {
  return enqueue(stream, [event, number = ++event->recorded] {
    event->microseconds = clockMicroseconds;
    event->reached = number;
    return 0;
  });
}
SHARED(hipEventSynchronize, cuEventSynchronize, void *) { return drain(); }
SHARED(hipEventElapsedTime, cuEventElapsedTime, float *time, const Event *start, const Event *end) {
  *time = static_cast<float>((end->microseconds - start->microseconds) / 1000);
  return 0;
}
SHARED(hipMemGetInfo, cuMemGetInfo_v2, size_t *free, size_t *total) {
  std::lock_guard lock(mutex);
  *total = mockGpu.memoryLimit;
  *free = mockGpu.memoryLimit - mockGpu.liveBytes;
  return 0;
}

int hipRuntimeGetVersion(int *version) {
  *version = 60443483;
  return 0;
}
int hipGraphAddKernelNode(size_t *handle, Graph *graph, const size_t *before, size_t count,
                          const rx::hip::KernelNode *node) {
  return addNode(handle, graph, before, count, node);
}
int hipGetDevice(int *device) { return *device = 0; }
int hipSetDevice(int) { return 0; }
const char *hipGetErrorString(int status) {
  return status == kOutOfMemory ? "out of memory" : "mock failure";
}
int hipGetDevicePropertiesR0600(char *properties, int) {
  std::memset(properties, 'x', 1472);
  std::strncpy(properties + 1160, mockGpu.archName, 256);
  return 0;
}

int cuDriverGetVersion(int *version) {
  *version = 13000;
  return 0;
}
int cuGraphAddKernelNode_v2(size_t *handle, Graph *graph, const size_t *before, size_t count,
                            const rx::cuda::KernelNode *node) {
  return addNode(handle, graph, before, count, node);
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
  std::lock_guard lock(mutex);
  ++mockGpu.liveObjects;
  *context = &mockGpu;
  return 0;
}
int cuDevicePrimaryCtxRelease_v2(int) {
  std::lock_guard lock(mutex);
  --mockGpu.liveObjects;
  return 0;
}
int cuCtxSetCurrent(void *context) { return context == &mockGpu ? 0 : kInvalidValue; }
int cuFuncSetAttribute(void *, int attribute, int value) {
  mockGpu.dynamicLdsLimit = std::max(mockGpu.dynamicLdsLimit, value);
  return attribute == 8 ? 0 : kInvalidValue;
}
}
