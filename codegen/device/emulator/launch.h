// Spreads a launch's blocks over the host's cores.
#pragma once

#include "emulator/block.h"

#include <new>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

namespace rx::emulator {

/// The blocks of one host thread. It starts another only when all that it has are stuck.
class Residents {
public:
  explicit Residents(Launch &launch) : launch(launch) {}
  Residents(const Residents &) = delete;
  Residents &operator=(const Residents &) = delete;
  ~Residents() {
    for (int i = 0; i < created; ++i) {
      if (launch.options.counters)
        blocks[i]->traffic.addTo(*launch.options.counters);
      blocks[i]->~Block();
      munmap(blocks[i], sizeof(Block));
    }
  }

  void run() {
    while (!launch.hasFailed() && (advance() || startAnother())) {
    }
    if (running > 0)
      launch.fail(blocks[0]->index, "waits for a value that no resident block will post");
  }

private:
  /// What a small GPU holds.
  static constexpr int kMost = 128;

  /// Whether anything happened.
  bool advance() {
    uint64_t events = launch.events;
    for (int i = 0; i < running;)
      if (blocks[i]->advance()) {
        Block *ended = blocks[i];
        blocks[i] = blocks[--running];
        blocks[running] = ended;
      } else {
        ++i;
      }
    return running > 0 && launch.events != events;
  }

  bool startAnother() {
    if (running == kMost)
      return false;
    int64_t index = __atomic_fetch_add(&launch.nextBlock, 1, __ATOMIC_RELAXED);
    if (index >= launch.endBlock || (running == created && !create()))
      return false;
    blocks[running++]->start(index);
    return true;
  }

  bool create() {
    void *pages = mmap(nullptr, sizeof(Block), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
      launch.fail(0, "the host has no address space left for the threads' stacks");
      return false;
    }
    // Little of each stack is used, and a huge page would be cleared whole.
    madvise(pages, sizeof(Block), MADV_NOHUGEPAGE);
    blocks[created++] = new (pages) Block(launch);
    return true;
  }

  Launch &launch;
  Block *blocks[kMost] = {};
  int running = 0, created = 0;
};

inline void *runBlocks(void *launch) {
  Residents(*static_cast<Launch *>(launch)).run();
  return nullptr;
}

inline int64_t hostThreadsFor(const Launch &launch) {
  cpu_set_t cores = {};
  sched_getaffinity(0, sizeof cores, &cores);
  int64_t wanted = launch.options.hostThreads ? launch.options.hostThreads : CPU_COUNT(&cores);
  int64_t blocks = launch.endBlock - launch.nextBlock;
  return wanted < blocks ? wanted : blocks;
}

[[gnu::noinline]] inline const char *run(Launch launch) {
  static thread_local char fault[kFaultBytes];
  launch.fault = fault;
  GlobalMarks marks;
  launch.marks = &marks;
  if (const RxLaunchOptions &options = launch.options; options.checks & kRxCheckGlobalRaces)
    for (uint64_t i = 0; i < options.bufferCount; ++i)
      if (!marks.watch(options.buffers[i], launch.rolesOf(launch.args, options.buffers[i])))
        return "the host has no address space left to check for races";
  // The calling thread works too, so one that cannot be started costs only time.
  pthread_t helpers[CPU_SETSIZE];
  int started = 0;
  for (int64_t wanted = hostThreadsFor(launch); started + 1 < wanted && started < CPU_SETSIZE;
       ++started)
    if (pthread_create(&helpers[started], nullptr, runBlocks, &launch) != 0)
      break;
  runBlocks(&launch);
  for (int i = 0; i < started; ++i)
    pthread_join(helpers[i], nullptr);
  return launch.failed ? fault : nullptr;
}

template <class... Parameters>
[[gnu::always_inline]] inline void callKernel(void (*kernel)(Parameters...), void **args) {
  // Only braces evaluate their elements in order.
  struct Call {
    Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  Call{kernel, *static_cast<Parameters *>(*args++)...};
}

template <class... Parameters>
BufferRoles rolesOf(void (* /*kernel*/)(Parameters...), void **args, const RxBuffer &buffer) {
  BufferRoles roles;
  auto note = [&](bool isPointer, bool isToConstant) {
    const void *value = *args++;
    if (isPointer && contains(buffer, *static_cast<const uintptr_t *>(value), 1))
      (isToConstant ? roles.isInput : roles.isResult) = true;
  };
  (note(__is_pointer(Parameters), __is_const(__remove_pointer(Parameters))), ...);
  return roles;
}

} // namespace rx::emulator
