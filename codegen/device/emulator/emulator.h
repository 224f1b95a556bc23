// Placed in front of a kernel's text, this makes it a program for the host. See docs/emulator.md.
#pragma once

#include "emulator/amdgcn.h"
#include "emulator/launch.h"
#include "emulator/memory.h"
#include "emulator/ptx.h"

namespace rx::emulator {

/// Recognises the architecture header that follows: only sm90.h takes `thread` from rx::ptx.
inline Target targetOf(int waveSize, unsigned (*thread)()) {
  if (thread == ptx::thread)
    return kSm90;
  return unsigned(waveSize) == kGfx942.waveSize ? kGfx942 : kGfx1100;
}

} // namespace rx::emulator

#define RX_EMULATOR
#define RX_DEVICE inline
#define RX_LAMBDA
#define RX_KERNEL(threads, blocks) static void
#define RX_MATRIX_KERNEL RX_KERNEL
#define RX_EXPORT(name, threads)                                                                   \
  static_assert((threads) > 0 && (threads) <= rx::emulator::kMaxThreads);                          \
  extern "C" [[gnu::visibility("default")]] const char *rx_launch_##name(                          \
      void **args, int64_t firstBlock, int64_t blockCount, const RxLaunchOptions *options) {       \
    return rx::emulator::run(                                                                      \
        {#name, [](void **values) { rx::emulator::callKernel(name, values); }, args, threads,      \
         rx::emulator::targetOf(rx::arch::kWaveSize, rx::arch::thread), *options, firstBlock,      \
         firstBlock + blockCount});                                                                \
  }
