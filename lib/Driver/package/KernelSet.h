#pragma once

#include "rx/Emit/EmitHip.h"

namespace rx {

/// The kernel that puts host sizes in device memory, `kBufferAlignment` bytes apart. It takes their
/// address, and then this many of them.
inline constexpr int64_t kSizesPerLaunch = 4;
inline constexpr StringLiteral kSizesKernel = "write_sizes";

/// The kernels of all the buckets of a program, each text once. `kSizesKernel` comes last, if any
/// bucket needs it. With several buckets, a name depends only on its kernel's text.
EmittedModule joinKernels(ArrayRef<const EmittedModule *> buckets, bool writesSizes);

} // namespace rx
