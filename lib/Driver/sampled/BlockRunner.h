#pragma once

#include "SyntheticInput.h"
#include "emulator/abi.h"
#include "rx/Emit/EmitHip.h"
#include "rx/Support/SharedLibrary.h"

#include <array>

namespace rx {

/// The byte offsets at which a signed and an unsigned 32-bit number overflow.
inline constexpr std::array<int64_t, 2> kBoundaries = {int64_t{1} << 31, int64_t{1} << 32};

/// Where one block's accesses lie in one buffer.
struct Footprint {
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  enum Side : uint8_t { kBelow, kAbove };

  int64_t lowest = kNever;
  /// For each boundary and each side, the bytes between it and the nearest access.
  int64_t gaps[kBoundaries.size()][2] = {{kNever, kNever}, {kNever, kNever}};
};

/// Runs single blocks of a kernel on buffers of full size, which cost only the pages touched.
/// A block that exchanges values runs with all that it is linked to.
class BlockRunner {
public:
  struct Buffer {
    std::shared_ptr<char> memory;
    int64_t bytes, elementBytes;
    /// Empty for a result.
    std::optional<SyntheticInput> contents;
    /// Of the last run. `written` holds element offsets, in ascending order.
    Footprint footprint;
    std::vector<int64_t> written;
  };

  /// `library` was built with emulator/observer.h.
  static Result<BlockRunner> create(KernelOp kernel, const EmittedKernel &emitted,
                                    const SharedLibrary &library, uint64_t seed, bool counts);

  /// Finds the footprints alone, which is quicker: all inputs are zero.
  Result<> probe(int64_t block) { return launch(block, /*withData=*/false); }
  Result<> run(int64_t block) { return launch(block, /*withData=*/true); }

  /// The kernel's inputs, then its results.
  std::vector<Buffer> buffers;
  /// Summed over runs, if it `counts`.
  std::optional<RxCounters> counters;
  int64_t linkedBlocks = 1;

private:
  Result<> launch(int64_t block, bool withData);
  static void observe(void *context, const void *address, unsigned bytes, bool isWrite);

  std::shared_ptr<char> exchange;
  int64_t exchangeBytes = 0;
  void *entry = nullptr;
  void (*setObserver)(decltype(observe) *, void *) = nullptr;
  bool hasData = false, wroteToInput = false;
};

} // namespace rx
