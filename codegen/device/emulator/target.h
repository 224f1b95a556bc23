// How the emulated GPUs differ, their instructions aside.
#pragma once

namespace rx::emulator {

constexpr unsigned kMaxLanes = 64, kMaxThreads = 1024, kMaxLdsBytes = 227 << 10;

/// From the architecture header's constants of these names.
struct Target {
  unsigned waveSize, ldsBytes;
  /// Of 4 bytes each. Writes have 32 on every target.
  unsigned ldsReadBanks;
  /// In which turn a 16-byte read serves lanes 0-3, 4-7 and so on to 31: a hexadecimal digit each,
  /// from the left.
  unsigned ldsTurnOfQuad;
};

} // namespace rx::emulator
