// LDS, asynchronous copies, and the checks on each load and store.
#pragma once

#include "emulator/block.h"

namespace rx::emulator {

/// Bytes of this value are NaN in every float format.
constexpr int kPoison = 0xff;

inline void *lds(unsigned bytes) {
  Block &block = *currentBlock;
  if (block.ldsBytes == bytes)
    return block.lds;
  if (block.ldsBytes != 0)
    block.fail("asks for LDS a second time, with another size");
  if (bytes > block.launch.target.ldsBytes)
    block.fail("asks for %u bytes of LDS, and the target has %u", bytes,
               block.launch.target.ldsBytes);
  block.ldsBytes = bytes;
  __builtin_memset(block.lds, kPoison, bytes);
  // A kernel without LDS has no copies, and so never touches these pages.
  for (unsigned thread = 0; thread < block.launch.threads; ++thread) {
    CopyQueue &queue = block.copyQueues[thread];
    queue.begun = queue.landed = queue.openGroup = 0;
  }
  return block.lds;
}

inline bool isInBuffer(Block &block, uintptr_t address, unsigned bytes) {
  auto &recent = block.recentBuffers;
  for (const RxBuffer &buffer : recent)
    if (contains(buffer, address, bytes))
      return true;
  const RxLaunchOptions &options = block.launch.options;
  for (uint64_t i = 0; i < options.bufferCount; ++i)
    if (contains(options.buffers[i], address, bytes)) {
      __builtin_memmove(recent + 1, recent, sizeof recent - sizeof(RxBuffer));
      recent[0] = options.buffers[i];
      return true;
    }
  return false;
}

/// `site` is zero for an access that is no instruction of its own.
inline void inspect(Block &block, const void *pointer, unsigned bytes, bool isWrite,
                    uintptr_t site) {
  const RxLaunchOptions &options = block.launch.options;
  const char *verb = isWrite ? "writes" : "reads";
  uintptr_t address = uintptr_t(pointer), offset = address - uintptr_t(block.lds);
  bool isLds = contains({block.lds, block.ldsBytes}, address, bytes);
  if (options.checks & kRxCheckBounds) {
    if ((address & (bytes - 1)) != 0)
      block.fail("%s %u bytes at a misaligned address, %p", verb, bytes, pointer);
    if (!isLds && offset + kMaxLdsBytes < 2 * uintptr_t(kMaxLdsBytes))
      block.fail("%s %u bytes out of bounds, at offset %lld in %u bytes of LDS", verb, bytes,
                 (long long)offset, block.ldsBytes);
    if (!isLds && !isInBuffer(block, address, bytes))
      block.fail("%s %u bytes out of bounds: no buffer holds %p", verb, bytes, pointer);
  }
  if (isLds && (options.checks & kRxCheckLdsRaces))
    if (const char *deed = block.races.touch(block.thread, offset, bytes, isWrite))
      block.fail("%s LDS offset %u, which another thread %s since the last barrier: a race", verb,
                 unsigned(offset), deed);
  if (!isLds && (options.checks & kRxCheckGlobalRaces)) {
    block.judgeLastAccess();
    block.lastAccess = {static_cast<const unsigned char *>(pointer),
                        block.launch.marks->find(address, bytes, isWrite), bytes, block.thread,
                        isWrite};
    if (isWrite && !block.lastAccess.marks)
      block.fail("writes %u bytes out of bounds, to an input at %p", bytes, pointer);
  }
  if (options.counters && site != 0 &&
      !block.traffic.record({site, isLds ? offset : address,
                             block.thread % block.launch.target.waveSize, bytes, isLds, isWrite}))
    block.fail("makes more accesses than the host has memory to count");
}

[[gnu::noinline, clang::nomerge, clang::not_tail_called]] inline void
inspectInstruction(const void *pointer, unsigned bytes, bool isWrite) {
  inspect(*currentBlock, pointer, bytes, isWrite, uintptr_t(__builtin_return_address(0)));
}

/// Announces an access of 1, 2, 4, 8 or 16 bytes.
[[gnu::always_inline]] inline void access(const void *pointer, unsigned bytes, bool isWrite) {
  if (currentBlock->watchesMemory)
    inspectInstruction(pointer, bytes, isWrite);
}

constexpr unsigned kCopyBytes = 16;

/// The destination holds poison until the copy is awaited, so that a missing wait shows.
inline void beginCopy(void *to, const void *from) {
  Block &block = *currentBlock;
  CopyQueue &queue = block.copyQueues[block.thread];
  if (queue.begun - queue.landed == CopyQueue::kCapacity)
    block.fail("has more than %u asynchronous copies in flight", CopyQueue::kCapacity);
  __builtin_memset(to, kPoison, kCopyBytes);
  queue.copies[queue.begun++ % CopyQueue::kCapacity] = {to, from, queue.openGroup};
}

inline void closeCopyGroup() { ++currentBlock->copyQueues[currentBlock->thread].openGroup; }

/// Completes the copies of all closed groups but the newest `pending`.
inline void landCopies(unsigned pending) {
  Block &block = *currentBlock;
  CopyQueue &queue = block.copyQueues[block.thread];
  for (; queue.landed != queue.begun; ++queue.landed) {
    const CopyQueue::Copy &copy = queue.copies[queue.landed % CopyQueue::kCapacity];
    if (queue.openGroup - copy.group <= pending)
      break;
    inspect(block, copy.to, kCopyBytes, /*isWrite=*/true, /*site=*/0);
    if (copy.from)
      __builtin_memcpy(copy.to, copy.from, kCopyBytes);
    else
      __builtin_memset(copy.to, 0, kCopyBytes);
  }
}

} // namespace rx::emulator

// Each of these follows the `access` that announces it.
#define RX_ATOMIC(operation) (rx::emulator::currentBlock->lastAccess.isAtomic = true, operation)
#define __scoped_atomic_load_n(...) RX_ATOMIC(__scoped_atomic_load_n(__VA_ARGS__))
#define __scoped_atomic_store_n(...) RX_ATOMIC(__scoped_atomic_store_n(__VA_ARGS__))
#define __scoped_atomic_fetch_add(...) RX_ATOMIC(__scoped_atomic_fetch_add(__VA_ARGS__))
