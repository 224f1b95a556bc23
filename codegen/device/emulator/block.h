// Runs one block's threads as fibers. A wave's lanes take turns until each has returned or waits;
// then the wave's operation is done for all of them, or the next wave runs up to the barrier.
#pragma once

#include "emulator/abi.h"
#include "emulator/fiber.h"
#include "emulator/races.h"
#include "emulator/traffic.h"

#include <stdarg.h>
#include <stdio.h>

namespace rx::emulator {

constexpr unsigned kFaultBytes = 256;

/// What the host threads of one launch share.
struct Launch {
  const char *name;
  void (*kernel)(void **args);
  void **args;
  unsigned threads;
  Target target;
  RxLaunchOptions options;
  int64_t nextBlock, endBlock;
  char *fault;
  bool failed = false;

  bool hasFailed() const { return __atomic_load_n(&failed, __ATOMIC_RELAXED); }
  /// Keeps the first fault only.
  void fail(int64_t block, const char *cause) {
    if (!__atomic_exchange_n(&failed, true, __ATOMIC_RELAXED))
      snprintf(fault, kFaultBytes, "kernel %s, block %lld: %s", name, (long long)block, cause);
  }
};

/// Something that threads wait for one another to do.
struct Rendezvous {
  const char *name;
  /// Gets each lane's operands, or null for a lane that has returned. Returns a fault or null.
  const char *(*perform)(void *const *lanes, unsigned waveSize);
  bool needsEveryLane;
};

inline constexpr Rendezvous kBarrier{"a barrier", nullptr, true};
inline constexpr Rendezvous kStart{"the kernel's start", nullptr, false};
inline constexpr Rendezvous kReturned{"the kernel's end", nullptr, false};

/// A thread's copies to LDS that it has begun and not yet awaited, oldest first.
struct CopyQueue {
  static constexpr unsigned kCapacity = 256;
  struct Copy {
    void *to;
    const void *from; ///< Null for zeros.
    unsigned group;
  };
  unsigned begun, landed, openGroup;
  Copy copies[kCapacity];
};

/// Reused for each block that one host thread runs. Its arrays are never initialised as a whole,
/// so that a launch pays only for the pages it uses.
struct Block {
  /// The odd part keeps the stacks' tops out of each other's cache sets.
  static constexpr unsigned kStackBytes = (256 << 10) + 1088;

  explicit Block(Launch &launch) : launch(launch) {}

  void run(int64_t blockIndex);
  /// Suspends the running thread until `what` has been done. `operands` must not be null.
  void await(const Rendezvous &what, void *operands);
  /// Ends the launch, blaming the running thread.
  [[noreturn, gnu::format(printf, 2, 3)]] void fail(const char *format, ...);

  Launch &launch;
  const bool watchesMemory = launch.options.checks != 0 || launch.options.counters;
  int64_t index = 0;
  unsigned thread = 0, waveEnd = 0, ldsBytes = 0;
  /// The buffers that were hit last, which spares most searches.
  RxBuffer recentBuffers[4] = {};
  TrafficCounter traffic;
  Fiber scheduler;

  Fiber fibers[kMaxThreads];
  const Rendezvous *awaited[kMaxThreads];
  void *operandsOf[kMaxThreads];
  alignas(128) unsigned char lds[kMaxLdsBytes];
  RaceDetector races;
  CopyQueue copyQueues[kMaxThreads];
  alignas(64) char stacks[kMaxThreads][kStackBytes];

private:
  const Fiber *nextLiveFiber(unsigned first);
  const Rendezvous *agreedRendezvous(unsigned waveBegin);
  bool runWaveToBarrier(unsigned waveBegin);
};

inline thread_local Block *currentBlock = nullptr;

inline const Fiber *Block::nextLiveFiber(unsigned first) {
  for (thread = first; thread != waveEnd; ++thread)
    if (awaited[thread] != &kReturned)
      return &fibers[thread];
  return &scheduler;
}

[[gnu::noinline]] inline void Block::await(const Rendezvous &what, void *operands) {
  unsigned self = thread;
  awaited[self] = &what;
  operandsOf[self] = operands;
  switchFiber(&fibers[self], nextLiveFiber(self + 1));
}

inline void Block::fail(const char *format, ...) {
  char cause[kFaultBytes];
  int length = snprintf(cause, sizeof cause, "thread %u ", thread);
  va_list values;
  va_start(values, format);
  vsnprintf(cause + length, sizeof cause - length, format, values);
  va_end(values);
  launch.fail(index, cause);
  switchFiber(&fibers[thread], &scheduler);
  __builtin_unreachable();
}

/// What the wave waits for, or null after a fault if its lanes disagree.
inline const Rendezvous *Block::agreedRendezvous(unsigned waveBegin) {
  if (nextLiveFiber(waveBegin) == &scheduler)
    return &kReturned;
  const Rendezvous *what = awaited[thread];
  for (unsigned other = waveBegin; other != waveBegin + launch.target.waveSize; ++other) {
    bool isAbsent = other >= waveEnd;
    const Rendezvous *theirs = isAbsent ? &kReturned : awaited[other];
    if (theirs == what || (theirs == &kReturned && !what->needsEveryLane) ||
        (isAbsent && what == &kBarrier))
      continue;
    char cause[kFaultBytes];
    snprintf(cause, sizeof cause, "thread %u waits at %s, but thread %u is at %s", thread,
             what->name, other, theirs->name);
    launch.fail(index, cause);
    return nullptr;
  }
  return what;
}

/// False if the wave returned instead, or the launch failed.
inline bool Block::runWaveToBarrier(unsigned waveBegin) {
  unsigned waveSize = launch.target.waveSize;
  waveEnd = waveBegin + waveSize < launch.threads ? waveBegin + waveSize : launch.threads;
  while (!launch.hasFailed() && nextLiveFiber(waveBegin) != &scheduler) {
    switchFiber(&scheduler, &fibers[thread]);
    if (launch.hasFailed())
      break;
    traffic.flush(launch.target);
    const Rendezvous *what = agreedRendezvous(waveBegin);
    if (!what || !what->perform)
      return what == &kBarrier;
    if (const char *cause = what->perform(operandsOf + waveBegin, waveSize))
      launch.fail(index, cause);
  }
  return false;
}

inline void runThread() {
  Block &block = *currentBlock;
  block.launch.kernel(block.launch.args);
  block.await(kReturned, nullptr);
}

inline void Block::run(int64_t blockIndex) {
  index = blockIndex;
  ldsBytes = 0;
  for (unsigned t = 0; t < launch.threads; ++t) {
    fibers[t] = startFiber(runThread, stacks[t] + kStackBytes);
    awaited[t] = &kStart;
  }
  for (unsigned t = launch.threads; t % launch.target.waveSize != 0; ++t)
    operandsOf[t] = nullptr;
  for (bool atBarrier = true; atBarrier;) {
    atBarrier = false;
    for (unsigned wave = 0; wave < launch.threads; wave += launch.target.waveSize)
      atBarrier |= runWaveToBarrier(wave);
    if (launch.options.checks & kRxCheckLdsRaces)
      races.forget(ldsBytes);
  }
}

} // namespace rx::emulator
