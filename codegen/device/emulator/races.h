// Finds LDS bytes that one thread writes and another touches with no barrier between them.
#pragma once

#include "emulator/target.h"

namespace rx::emulator {

class RaceDetector {
public:
  void forget(unsigned ldsBytes) {
    __builtin_memset(writers, 0, ldsBytes * sizeof(Mark));
    __builtin_memset(readers, 0, ldsBytes * sizeof(Mark));
  }

  /// Records an access. Returns what another thread did that races with it, or null.
  const char *touch(unsigned thread, unsigned offset, unsigned bytes, bool isWrite) {
    // A constant size turns the common case into a few vector instructions.
    return bytes == 16 ? mark(Mark(thread + 1), offset, 16, isWrite)
                       : mark(Mark(thread + 1), offset, bytes, isWrite);
  }

private:
  /// A thread's number plus one.
  using Mark = unsigned short;
  static constexpr Mark kNobody = 0, kSeveral = 0xffff;

  [[gnu::always_inline]] const char *mark(Mark self, unsigned offset, unsigned bytes,
                                          bool isWrite) {
    Mark *writer = writers + offset, *reader = readers + offset;
    bool othersWrote = false, othersRead = false;
#pragma clang loop vectorize(enable) interleave_count(1)
    for (unsigned i = 0; i < bytes; ++i) {
      bool readByOthers = reader[i] != kNobody && reader[i] != self;
      othersWrote |= writer[i] != kNobody && writer[i] != self;
      othersRead |= readByOthers;
      writer[i] = isWrite ? self : writer[i];
      reader[i] = readByOthers ? kSeveral : self;
    }
    return othersWrote ? "wrote" : isWrite && othersRead ? "read" : nullptr;
  }

  Mark writers[kMaxLdsBytes], readers[kMaxLdsBytes];
};

} // namespace rx::emulator
