// Runs one block's threads as fibers. A wave's lanes take turns until each has returned or waits;
// then the wave's operation is done for all of them, or the next wave runs up to the barrier.
// A thread that polls for another block's value pauses, and other waves and blocks run meanwhile.
#pragma once

#include "emulator/abi.h"
#include "emulator/fiber.h"
#include "emulator/global_races.h"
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
  BufferRoles (*rolesOf)(void **args, const RxBuffer &buffer);
  unsigned threads;
  Target target;
  RxLaunchOptions options;
  int64_t nextBlock, endBlock;
  char *fault;
  const GlobalMarks *marks;
  bool failed = false;
  /// Counts the stores that could end a pause. Blocks that make them share one host thread.
  uint64_t events = 0;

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
inline constexpr Rendezvous kPaused{"a wait for another block", nullptr, false};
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

  void start(int64_t blockIndex);
  /// Runs until the block ends, which gives true, or until its threads can only poll.
  bool advance();
  /// Suspends the running thread until `what` has been done. `operands` must not be null.
  void await(const Rendezvous &what, void *operands);
  /// Ends the launch, blaming the running thread.
  [[noreturn, gnu::format(printf, 2, 3)]] void fail(const char *format, ...);
  /// Checks `lastAccess`, which must have taken place, and forgets it.
  void judgeLastAccess();

  Launch &launch;
  const bool watchesMemory = launch.options.checks != 0 || launch.options.counters;
  int64_t index = 0;
  unsigned thread = 0, waveEnd = 0, ldsBytes = 0;
  /// The buffers that were hit last, which spares most searches.
  RxBuffer recentBuffers[4] = {};
  GlobalAccess lastAccess = {};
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
  bool isPaused(unsigned waveBegin) const;
  const Rendezvous *agreedRendezvous(unsigned waveBegin);
  const Rendezvous *runWave(unsigned waveBegin);

  /// Where each wave stopped, by its first thread.
  const Rendezvous *stops[kMaxThreads];
  bool resumesPausedOnly = false;
};

inline thread_local Block *currentBlock = nullptr;

inline const Fiber *Block::nextLiveFiber(unsigned first) {
  for (thread = first; thread != waveEnd; ++thread)
    if (resumesPausedOnly ? awaited[thread] == &kPaused : awaited[thread] != &kReturned)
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

inline void Block::judgeLastAccess() {
  const GlobalAccess &access = lastAccess;
  if (!access.marks)
    return;
  if (const char *deed = access.record(index * launch.threads + access.thread)) {
    char cause[kFaultBytes];
    snprintf(cause, sizeof cause,
             "thread %u %s global memory at %p, which another thread %s: a race", access.thread,
             access.isWrite ? "writes" : "reads", access.address, deed);
    launch.fail(index, cause);
  }
  lastAccess.marks = nullptr;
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

inline bool Block::isPaused(unsigned waveBegin) const {
  for (unsigned t = waveBegin; t != waveEnd; ++t)
    if (awaited[t] == &kPaused)
      return true;
  return false;
}

/// Gives where the wave stopped: at the barrier, in a pause or at the end. Null after a fault.
inline const Rendezvous *Block::runWave(unsigned waveBegin) {
  unsigned waveSize = launch.target.waveSize;
  waveEnd = waveBegin + waveSize < launch.threads ? waveBegin + waveSize : launch.threads;
  resumesPausedOnly = stops[waveBegin] == &kPaused;
  while (!launch.hasFailed()) {
    nextLiveFiber(waveBegin);
    switchFiber(&scheduler, &fibers[thread]);
    resumesPausedOnly = false;
    judgeLastAccess();
    if (launch.hasFailed())
      break;
    traffic.flush(launch.target);
    if (isPaused(waveBegin))
      return &kPaused;
    const Rendezvous *what = agreedRendezvous(waveBegin);
    if (!what || !what->perform)
      return what;
    if (const char *cause = what->perform(operandsOf + waveBegin, waveSize))
      launch.fail(index, cause);
  }
  return nullptr;
}

inline void pause() { currentBlock->await(kPaused, currentBlock); }

inline void runThread() {
  Block &block = *currentBlock;
  block.launch.kernel(block.launch.args);
  // On a GPU it could land at any time, such as when the LDS has been put to another use.
  if (const CopyQueue &queue = block.copyQueues[block.thread];
      block.ldsBytes != 0 && queue.landed != queue.begun)
    block.fail("never awaits one of its asynchronous copies");
  block.await(kReturned, nullptr);
}

inline void Block::start(int64_t blockIndex) {
  index = blockIndex;
  ldsBytes = 0;
  for (unsigned t = 0; t < launch.threads; ++t) {
    fibers[t] = startFiber(runThread, stacks[t] + kStackBytes);
    awaited[t] = stops[t] = &kStart;
  }
  for (unsigned t = launch.threads; t % launch.target.waveSize != 0; ++t)
    operandsOf[t] = nullptr;
}

inline bool Block::advance() {
  currentBlock = this;
  for (bool atBarrier = true; atBarrier;) {
    bool anyPaused = false;
    atBarrier = false;
    for (unsigned wave = 0; wave < launch.threads; wave += launch.target.waveSize) {
      if (stops[wave] == &kStart || stops[wave] == &kPaused)
        stops[wave] = runWave(wave);
      anyPaused |= stops[wave] == &kPaused;
      atBarrier |= stops[wave] == &kBarrier;
    }
    if (anyPaused)
      return false;
    for (unsigned wave = 0; wave < launch.threads; wave += launch.target.waveSize)
      if (stops[wave] == &kBarrier)
        stops[wave] = &kStart;
    if (launch.options.checks & kRxCheckLdsRaces)
      races.forget(ldsBytes);
  }
  return true;
}

} // namespace rx::emulator
