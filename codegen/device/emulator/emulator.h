// Placed in front of a kernel's text, this makes it a program for the host. See docs/emulator.md.
#pragma once

#include "emulator/amd_matrix.h"
#include "emulator/amdgcn.h"
#include "emulator/launch.h"
#include "emulator/memory.h"
#include "emulator/ptx.h"

#define RX_EMULATOR
#define RX_DEVICE inline
#define RX_LAMBDA
#define RX_KERNEL(threads, blocks) static void
#define RX_MATRIX_KERNEL RX_KERNEL
#define RX_EXPORT(name, threads)                                                                   \
  static_assert((threads) > 0 && (threads) <= rx::emulator::kMaxThreads);                          \
  extern "C" [[gnu::visibility("default")]] const char *rx_launch_##name(                          \
      void **args, int64_t firstBlock, int64_t blockCount, const RxLaunchOptions *options) {       \
    static_assert(rx::arch::kLdsBytes <= rx::emulator::kMaxLdsBytes);                              \
    constexpr rx::emulator::Target kTarget{rx::arch::kWaveSize, rx::arch::kLdsBytes,               \
                                           rx::arch::kLdsReadBanks, rx::arch::kLdsTurnOfQuad};     \
    auto call = [](void **values) { rx::emulator::callKernel(name, values); };                     \
    auto rolesOf = [](void **values, const RxBuffer &buffer) {                                     \
      return rx::emulator::rolesOf(name, values, buffer);                                          \
    };                                                                                             \
    return rx::emulator::run({#name, call, args, rolesOf, threads, kTarget, *options, firstBlock,  \
                              firstBlock + blockCount});                                           \
  }
