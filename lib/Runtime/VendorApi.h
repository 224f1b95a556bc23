// All that the runtime assumes of HIP and of the CUDA driver. It opens them at run time and is
// built without their headers; test/deploy/vendor-api.test checks this file against those.
#pragma once

#include <cstddef>

/// What the two do alike: X(our name, HIP's, CUDA's, type).
#define RX_SHARED_FUNCTIONS(X)                                                                     \
  X(init, hipInit, cuInit, int(unsigned))                                                          \
  X(getVersion, hipRuntimeGetVersion, cuDriverGetVersion, int(int *))                              \
  X(deviceGet, hipDeviceGet, cuDeviceGet, int(int *, int))                                         \
  X(deviceGetCount, hipGetDeviceCount, cuDeviceGetCount, int(int *))                               \
  X(deviceGetName, hipDeviceGetName, cuDeviceGetName, int(char *, int, int))                       \
  X(deviceGetPciBusId, hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, int(char *, int, int))           \
  X(synchronize, hipDeviceSynchronize, cuCtxSynchronize, int())                                    \
  X(moduleLoadData, hipModuleLoadData, cuModuleLoadData, int(void **, const void *))               \
  X(moduleGetFunction, hipModuleGetFunction, cuModuleGetFunction,                                  \
    int(void **, void *, const char *))                                                            \
  X(moduleUnload, hipModuleUnload, cuModuleUnload, int(void *))                                    \
  X(memAlloc, hipMalloc, cuMemAlloc_v2, int(void **, size_t))                                      \
  X(memFree, hipFree, cuMemFree_v2, int(void *))                                                   \
  X(memcpyHtoD, hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2,                                          \
    int(void *, const void *, size_t, void *))                                                     \
  X(memcpyDtoH, hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2,                                          \
    int(void *, const void *, size_t, void *))                                                     \
  X(launchKernel, hipModuleLaunchKernel, cuLaunchKernel,                                           \
    int(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,      \
        void **, void **))                                                                         \
  X(streamSynchronize, hipStreamSynchronize, cuStreamSynchronize, int(void *))                     \
  X(streamIsCapturing, hipStreamIsCapturing, cuStreamIsCapturing, int(void *, int *))              \
  X(streamWaitEvent, hipStreamWaitEvent, cuStreamWaitEvent, int(void *, void *, unsigned))         \
  X(graphCreate, hipGraphCreate, cuGraphCreate, int(void **, unsigned))                            \
  X(graphAddKernelNode, hipGraphAddKernelNode, cuGraphAddKernelNode_v2,                            \
    int(void **, void *, void *const *, size_t, const void *))                                     \
  X(graphInstantiate, hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags,                   \
    int(void **, void *, unsigned long long))                                                      \
  X(graphLaunch, hipGraphLaunch, cuGraphLaunch, int(void *, void *))                               \
  X(graphDestroy, hipGraphDestroy, cuGraphDestroy, int(void *))                                    \
  X(graphExecDestroy, hipGraphExecDestroy, cuGraphExecDestroy, int(void *))                        \
  X(eventCreate, hipEventCreateWithFlags, cuEventCreate, int(void **, unsigned))                   \
  X(eventRecord, hipEventRecord, cuEventRecord, int(void *, void *))                               \
  X(eventSynchronize, hipEventSynchronize, cuEventSynchronize, int(void *))                        \
  X(eventElapsedTime, hipEventElapsedTime, cuEventElapsedTime, int(float *, void *, void *))       \
  X(eventDestroy, hipEventDestroy, cuEventDestroy_v2, int(void *))

/// X(our name, theirs, type).
#define RX_HIP_FUNCTIONS(X)                                                                        \
  X(setDevice, hipSetDevice, int(int))                                                             \
  X(getProperties, hipGetDevicePropertiesR0600, int(rx::hip::DeviceProperties *, int))             \
  X(getErrorString, hipGetErrorString, const char *(int))

#define RX_CUDA_FUNCTIONS(X)                                                                       \
  X(getAttribute, cuDeviceGetAttribute, int(int *, int, int))                                      \
  X(retainContext, cuDevicePrimaryCtxRetain, int(void **, int))                                    \
  X(releaseContext, cuDevicePrimaryCtxRelease_v2, int(int))                                        \
  X(setContext, cuCtxSetCurrent, int(void *))                                                      \
  X(setFunctionAttribute, cuFuncSetAttribute, int(void *, int, int))                               \
  X(getErrorString, cuGetErrorString, int(int, const char **))

namespace rx {

inline constexpr int kVendorSuccess = 0, kNotCapturing = 0;
/// The handle that stands for another stream in each thread.
inline constexpr size_t kPerThreadStream = 2;

struct Extent3 {
  unsigned x = 1, y = 1, z = 1;
};

namespace hip {

/// Keeps a cache flush out of timings.
inline constexpr unsigned kEventDisableSystemFence = 0x20000000;
/// A version is major * kMajorVersion + minor * kMinorVersion + patch.
inline constexpr int kMajorVersion = 10000000, kMinorVersion = 100000;

/// ROCm 6.0 fixed this layout, and named the function that fills it after itself.
struct alignas(8) DeviceProperties {
  char before[1160], gcnArchName[256], after[56];
};

struct KernelNode {
  Extent3 block;
  void **extra = nullptr;
  void *function = nullptr;
  Extent3 grid;
  void **arguments = nullptr;
  unsigned ldsBytes = 0;
};

} // namespace hip

namespace cuda {

inline constexpr int kComputeCapabilityMajor = 75, kComputeCapabilityMinor = 76;
inline constexpr int kMaxDynamicSharedSizeBytes = 8;
inline constexpr int kMajorVersion = 1000, kMinorVersion = 10;

struct KernelNode {
  void *function = nullptr;
  Extent3 grid, block;
  unsigned ldsBytes = 0;
  void **arguments = nullptr, **extra = nullptr;
  void *kernel = nullptr, *context = nullptr;
};

} // namespace cuda
} // namespace rx
