// How the emulated GPUs differ, their instructions aside.
#pragma once

namespace rx::emulator {

constexpr unsigned kMaxLanes = 64, kMaxThreads = 1024, kMaxLdsBytes = 227 << 10;

struct Target {
  unsigned waveSize, ldsBytes;
  /// Whether a 16-byte LDS read serves lanes 0-3 with 20-23, and so on, rather than 8 in a row.
  bool pairsDistantQuads;
};

constexpr Target kGfx942{64, 64 << 10, true};
constexpr Target kGfx1100{32, 64 << 10, false};
constexpr Target kSm90{32, kMaxLdsBytes, false};

} // namespace rx::emulator
