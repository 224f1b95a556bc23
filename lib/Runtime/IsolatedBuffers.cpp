#include "IsolatedBuffers.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace rx {

constexpr size_t kGuardBytes = 4096, kLeastGapBytes = 1 << 20;

/// The memory that `launch` may touch, as disjoint ranges in ascending order.
static std::vector<std::span<char>> buffersOf(const KernelLaunch &launch) {
  std::vector<KernelLaunch::Argument> ranges = launch.arguments;
  std::erase_if(ranges, [](const auto &range) { return range.bytes == 0; });
  std::ranges::sort(ranges, {}, &KernelLaunch::Argument::value);
  std::vector<std::span<char>> buffers;
  int64_t begin = 0, end = 0;
  for (auto [address, bytes] : ranges) {
    if (address >= end) {
      begin = address;
      buffers.emplace_back();
    }
    end = std::max(end, address + bytes);
    buffers.back() = {reinterpret_cast<char *>(begin), static_cast<size_t>(end - begin)};
  }
  return buffers;
}

/// Keeps addresses aligned as they were.
static size_t gapAround(std::span<char> buffer) {
  return (buffer.size() / kLeastGapBytes + 2) * kLeastGapBytes;
}

Result<IsolatedBuffers> IsolatedBuffers::of(const KernelLaunch &launch) {
  IsolatedBuffers isolated;
  isolated.originals = buffersOf(launch);
  size_t size = kGuardBytes;
  for (std::span<char> original : isolated.originals)
    size += 3 * gapAround(original);
  void *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    return fail("cannot reserve ", size, " bytes for the emulator; compile for smaller dimensions");
  isolated.pages = {pages, [size](void *begin) { munmap(begin, size); }};
  madvise(pages, size, MADV_NOHUGEPAGE);

  for (const KernelLaunch::Argument &argument : launch.arguments)
    isolated.arguments.push_back(argument.value);
  char *next = static_cast<char *>(pages);
  for (std::span<char> original : isolated.originals) {
    auto address = reinterpret_cast<int64_t>(original.data());
    char *copy = next + gapAround(original) + address % kGuardBytes;
    next += 3 * gapAround(original);
    std::memset(copy - kGuardBytes, kPoisonByte, kGuardBytes);
    std::memset(std::ranges::copy(original, copy).out, kPoisonByte, kGuardBytes);
    isolated.copies.push_back({copy, original.size()});
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      if (auto [value, bytes] = launch.arguments[i];
          bytes != 0 && value >= address && value - address < std::ssize(original))
        isolated.arguments[i] = reinterpret_cast<int64_t>(copy) + (value - address);
  }
  return isolated;
}

Result<> IsolatedBuffers::copyBack() const {
  static const std::string kPoison(kGuardBytes, kPoisonByte);
  for (size_t i = 0; i < originals.size(); ++i) {
    const char *copy = static_cast<const char *>(copies[i].begin);
    size_t bytes = copies[i].bytes;
    for (const char *guard : {copy - kGuardBytes, copy + bytes})
      if (std::string_view(guard, kGuardBytes) != kPoison)
        return fail("it writes outside a result, beside a buffer of ", bytes, " bytes");
    // Other threads may be reading an input.
    if (std::memcmp(originals[i].data(), copy, bytes) != 0)
      std::memcpy(originals[i].data(), copy, bytes);
  }
  return {};
}

} // namespace rx
