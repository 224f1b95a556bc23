#pragma once

#include "rx/Runtime/Package.h"
#include "rx/Support/Target.h"

namespace rx {

/// Runs clang 22 on `source`, and returns the file that it writes.
Result<Bytes> runClang(std::span<const std::string> flags, std::string_view source);

/// A cubin for sm_90.
Result<Bytes> runNvrtc(const std::string &source);

/// What clang needs to build an AMD code object.
std::vector<std::string> codeObjectFlags(const Target &target);

/// A code object, or a cubin, from one translation unit.
Result<Bytes> buildCodeObject(const Target &target, const std::string &source);

/// Builds an empty kernel, which shows more than finding the programs would. Returns the compiler's
/// name.
Result<std::string> tryCompiler(const Target &target);

/// A host library of the kernels in `source`, in the user's cache folder.
Result<Path> buildEmulatorLibrary(const std::string &source, bool optimizes = true);

/// Whether emulating `plan` without optimisation would take longer than optimising its kernels.
bool isWorthOptimizing(const Plan &plan);

/// Sets the registers, LDS and scratch of each kernel from the code object that defines it.
Result<> readKernelResources(const Target &target, Program &program);

} // namespace rx
