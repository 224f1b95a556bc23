#pragma once

#include "rx/Runtime/Device.h"

#include "emulator/abi.h"

namespace rx {

/// Copies of an emulated launch's buffers, far apart, so that an overrun of one cannot land in
/// another as it could in the arena. Arguments that overlap share a copy.
class IsolatedBuffers {
public:
  static Result<IsolatedBuffers> of(const KernelLaunch &launch);

  /// Brings the kernel's stores to the originals. Fails if any landed just beside a buffer, as one
  /// through a plain pointer can without the emulator seeing it.
  Result<> copyBack() const;

  std::vector<RxBuffer> copies;
  /// The launch's, with addresses moved to the copies.
  std::vector<int64_t> arguments;

private:
  std::vector<std::span<char>> originals;
  std::shared_ptr<void> pages;
};

/// A NaN in every float type, so that a read of unwritten memory shows in the result.
inline constexpr char kPoisonByte = '\xff';

} // namespace rx
