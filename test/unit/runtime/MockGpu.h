#pragma once

#include <cstdint>

/// What the mock library has seen. Its symbol is `mockGpu`.
struct MockGpu {
  /// Starts as $MOCK_GPU_ARCH, if that is set.
  const char *archName = "gfx942:sramecc+:xnack-";
  int64_t memoryLimit = INT64_MAX;
  bool callerIsCapturing = false;
  /// Holds work back until something waits, and then runs the streams' launches in turns.
  bool interleaves = false;

  int64_t liveBytes = 0, liveObjects = 0;
  /// Calls that launched at once, graphs built, and graphs launched.
  int launches = 0, instantiations = 0, replays = 0;
  /// How often one stream was made to wait for another.
  int follows = 0;
  void *lastStream = nullptr;
  int dynamicLdsLimit = 0;
};
