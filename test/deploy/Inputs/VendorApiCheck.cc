// Compiles only if lib/Runtime/VendorApi.h agrees with the vendors' own headers.

#include "VendorApi.h"

#include <cuda.h>
#include <hip/hip_runtime_api.h>

#include <string_view>
#include <type_traits>

/// Whether a value of one type can be passed as the other.
template <class Ours, class Theirs>
constexpr bool passesAs() {
  using OurTarget = std::remove_pointer_t<Ours>;
  using TheirTarget = std::remove_pointer_t<Theirs>;
  if constexpr (std::is_void_v<OurTarget>) // A CUdeviceptr is an integer.
    return std::is_pointer_v<Theirs> || std::is_same_v<Theirs, CUdeviceptr>;
  else if constexpr (std::is_pointer_v<Ours>)
    return std::is_pointer_v<Theirs> && passesAs<OurTarget, TheirTarget>();
  else
    return sizeof(Ours) == sizeof(Theirs) && !std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
}

template <class Result, class... Ours, class TheirResult, class... Theirs>
constexpr bool callsAs(Result (*)(Ours...), TheirResult (*)(Theirs...)) {
  return passesAs<Result, TheirResult>() && (passesAs<Ours, Theirs>() && ...);
}

// Picks the C function from among its overloads.
#define hipMalloc static_cast<hipError_t (*)(void **, size_t)>(hipMalloc)

#define CHECK(ours, theirs, type) static_assert(callsAs(std::add_pointer_t<type>(), theirs), #ours);
#define CHECK_BOTH(ours, hip, cuda, type) CHECK(ours, hip, type) CHECK(ours, cuda, type)
RX_SHARED_FUNCTIONS(CHECK_BOTH)
RX_HIP_FUNCTIONS(CHECK)
RX_CUDA_FUNCTIONS(CHECK)
#undef hipMalloc

// A header may give a function's name to a newer symbol, of another type.
#define EXPANDED(name) #name
#define CHECK_NAME(ours, hip, ...) static_assert(std::string_view(#hip) == EXPANDED(hip));
RX_SHARED_FUNCTIONS(CHECK_NAME)
RX_HIP_FUNCTIONS(CHECK_NAME)

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                                     \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) &&                                \
                sizeof(Ours().ours) == sizeof(Theirs().theirs))

namespace rx {

static_assert(kVendorSuccess == hipSuccess && kVendorSuccess == CUDA_SUCCESS);
static_assert(kNotCapturing == hipStreamCaptureStatusNone &&
              kNotCapturing == CU_STREAM_CAPTURE_STATUS_NONE);
// Clang folds a cast of a pointer only here.
#define FOLDED(value) (__builtin_constant_p(value) ? (value) : (value))
static_assert(FOLDED(reinterpret_cast<size_t>(hipStreamPerThread)) == kPerThreadStream);
static_assert(FOLDED(reinterpret_cast<size_t>(CU_STREAM_PER_THREAD)) == kPerThreadStream);

namespace hip {
static_assert(kEventDisableSystemFence == hipEventDisableSystemFence);
static_assert(HIP_VERSION / kMajorVersion == HIP_VERSION_MAJOR &&
              HIP_VERSION % kMajorVersion / kMinorVersion == HIP_VERSION_MINOR);
static_assert(sizeof(DeviceProperties) == sizeof(hipDeviceProp_tR0600) &&
              alignof(DeviceProperties) == alignof(hipDeviceProp_tR0600));
SAME_FIELD(DeviceProperties, gcnArchName, hipDeviceProp_tR0600, gcnArchName);
static_assert(sizeof(KernelNode) == sizeof(hipKernelNodeParams));
SAME_FIELD(KernelNode, block.x, hipKernelNodeParams, blockDim.x);
SAME_FIELD(KernelNode, block, hipKernelNodeParams, blockDim);
SAME_FIELD(KernelNode, extra, hipKernelNodeParams, extra);
SAME_FIELD(KernelNode, function, hipKernelNodeParams, func);
SAME_FIELD(KernelNode, grid, hipKernelNodeParams, gridDim);
SAME_FIELD(KernelNode, arguments, hipKernelNodeParams, kernelParams);
SAME_FIELD(KernelNode, ldsBytes, hipKernelNodeParams, sharedMemBytes);
} // namespace hip

namespace cuda {
static_assert(kComputeCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR &&
              kComputeCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kMaxDynamicSharedSizeBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
using Theirs = CUDA_KERNEL_NODE_PARAMS_v2;
static_assert(sizeof(KernelNode) == sizeof(Theirs));
SAME_FIELD(KernelNode, function, Theirs, func);
SAME_FIELD(KernelNode, grid.x, Theirs, gridDimX);
SAME_FIELD(KernelNode, block.x, Theirs, blockDimX);
SAME_FIELD(KernelNode, ldsBytes, Theirs, sharedMemBytes);
SAME_FIELD(KernelNode, arguments, Theirs, kernelParams);
SAME_FIELD(KernelNode, extra, Theirs, extra);
SAME_FIELD(KernelNode, kernel, Theirs, kern);
SAME_FIELD(KernelNode, context, Theirs, ctx);
} // namespace cuda
} // namespace rx
