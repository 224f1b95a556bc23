// Lets the blocks of one launch pass values to one another through global memory.
//
// A value travels in one atomic word with a tag that names the run, so it needs no fence, and
// nothing is cleared between runs.
//
// Blocks are numbered in the order in which they start. So a block may always wait for lower ones.
// It may wait for higher ones within a team of neighbours that fits the smallest GPU or
// partition of its target. A wait of seconds fails the run.
#pragma once

#include "arch/coherent.h"
#include "scalar.h"

namespace rx {

/// Each slot that is awaited must be posted once in every run. A member may start only when a block
/// of another team ends, so `Seconds` is about how long one can run.
template <U32 Seconds = 1>
class Exchange {
  static constexpr U32 kPollsPerCheck = 1 << 10, kMostPolls = (Seconds < 255 ? Seconds : 255) << 24;

public:
  /// A team's counter of started blocks has a cache line to itself.
  static constexpr int kHeaderSlots = 16;

  RX_DEVICE Exchange(U64 *slots, int *fault, U32 run)
      : run(run), slots(slots), stalled(reinterpret_cast<U64 *>(fault) + 1) {}

  /// A value takes one slot for every 4 bytes.
  template <class T>
  RX_DEVICE void post(I64 slot, T value) const {
    auto words = bitCast<Words<T>>(value);
    RX_EACH(int(sizeof(T) / 4))
    arch::storeCoherent(slots + slot + e, U64(run + 1) << 32 | words[e]);
  }

  /// Whether the value has been posted. If not, `value` is garbage.
  template <class T>
  RX_DEVICE bool poll(I64 slot, T &value) const {
    Words<T> words;
    bool isPosted = true;
    RX_EACH(int(sizeof(T) / 4)) {
      U64 tagged = arch::loadCoherent(slots + slot + e);
      words[e] = U32(tagged);
      isPosted &= U32(tagged >> 32) == run + 1;
    }
    value = bitCast<T>(words);
    return isPosted;
  }

  /// Repeats `arrived`, which polls, until it holds or the run has failed. A lane must not wait for
  /// anything that depends on what its own wave has yet to post.
  template <class Arrived>
  RX_DEVICE void waitUntil(Arrived arrived) {
    for (U32 polls = 1; !arrived() && !hasGivenUp; ++polls) {
#ifdef RX_EMULATOR
      emulator::pause();
#endif
      if (polls % kPollsPerCheck != 0)
        continue;
      if (polls == kMostPolls)
        arch::storeCoherent(stalled, U64(1));
      hasGivenUp = arch::loadCoherent(stalled) != 0;
    }
  }

  template <class T>
  RX_DEVICE T await(I64 slot) {
    T value;
    waitUntil([&]() RX_LAMBDA { return poll(slot, value); });
    return value;
  }

  /// How many launches came before this one.
  U32 run;
  U64 *slots;

private:
  template <class T>
  using Words = Vec<U32, sizeof(T) / 4>;

  U64 *stalled;
  bool hasGivenUp = false;
};

/// An exchange among all `Blocks` of a launch.
template <U32 Blocks, U32 Seconds = 1>
class Team : public Exchange<Seconds> {
public:
  /// All of the block's threads call this once. `word` is LDS, free again after the next barrier.
  RX_DEVICE Team(U64 *exchange, int *fault, U64 *word)
      : Exchange<Seconds>(exchange + Exchange<Seconds>::kHeaderSlots, fault, 0) {
    if (arch::thread() == 0)
      storeOne(word, arch::fetchAdd(exchange, 1));
    arch::barrier();
    U64 ticket = loadOne(word);
    block = U32(ticket % Blocks);
    this->run = U32(ticket / Blocks);
  }

  /// Takes the place of `arch::block()`.
  U32 block;
};

} // namespace rx
