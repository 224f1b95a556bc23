// Instructions that every target has, under one name or another.
#pragma once

#include "emulator/block.h"

namespace rx::emulator {

inline void barrier() { currentBlock->await(kBarrier, currentBlock); }

/// Does `Operation::perform` once for the wave, on the operands of all its lanes.
template <class Operation>
void joinWave(Operation &operands) {
  static constexpr Rendezvous kWhat{Operation::kName,
                                    [](void *const *lanes, unsigned waveSize) {
                                      return Operation::perform(
                                          reinterpret_cast<Operation *const *>(lanes), waveSize);
                                    },
                                    Operation::kNeedsEveryLane};
  currentBlock->await(kWhat, &operands);
}

struct Shuffle {
  static constexpr const char *kName = "a shuffle";
  static constexpr bool kNeedsEveryLane = false;
  unsigned value, from, result;

  /// A lane that has returned gives poison.
  static const char *perform(Shuffle *const *lanes, unsigned waveSize) {
    for (unsigned lane = 0; lane < waveSize; ++lane)
      if (lanes[lane]) {
        const Shuffle *source = lanes[lanes[lane]->from & (waveSize - 1)];
        lanes[lane]->result = source ? source->value : ~0U;
      }
    return nullptr;
  }
};

inline unsigned shuffle(unsigned value, unsigned from) {
  Shuffle operands{value, from, 0};
  joinWave(operands);
  return operands.result;
}

struct Ballot {
  static constexpr const char *kName = "a ballot";
  static constexpr bool kNeedsEveryLane = false;
  bool vote;
  uint64_t result;

  static const char *perform(Ballot *const *lanes, unsigned waveSize) {
    uint64_t votes = 0;
    for (unsigned lane = 0; lane < waveSize; ++lane)
      votes |= uint64_t(lanes[lane] && lanes[lane]->vote) << lane;
    for (unsigned lane = 0; lane < waveSize; ++lane)
      if (lanes[lane])
        lanes[lane]->result = votes;
    return nullptr;
  }
};

inline uint64_t ballot(bool vote) {
  Ballot operands{vote, 0};
  joinWave(operands);
  return operands.result;
}

inline float flushDenormal(float x) {
  return __builtin_fabsf(x) < 0x1p-126F ? __builtin_copysignf(0, x) : x;
}
inline float exp2(float x) { return flushDenormal(__builtin_exp2f(flushDenormal(x))); }
inline float log2(float x) { return __builtin_log2f(flushDenormal(x)); }
inline float rcp(float x) { return flushDenormal(1 / flushDenormal(x)); }

} // namespace rx::emulator
