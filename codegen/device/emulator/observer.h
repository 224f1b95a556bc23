// The emulator, with a host that hears of each `load` and `store` in global memory before it
// happens. The host can then fill only the bytes that a block reads, and knows what it wrote.
#pragma once

#include "emulator/emulator.h"

namespace rx::emulator {

using Observer = void (*)(void *context, const void *address, unsigned bytes, bool isWrite);
inline Observer observer = nullptr;
inline void *observerContext = nullptr;

/// base.h passes typed pointers, so it calls this overload. The checks come first.
template <class Piece>
[[gnu::always_inline]] inline void access(const Piece *pointer, unsigned bytes, bool isWrite) {
  access(static_cast<const void *>(pointer), bytes, isWrite);
  if (!contains({currentBlock->lds, currentBlock->ldsBytes}, uintptr_t(pointer), bytes))
    observer(observerContext, pointer, bytes, isWrite);
}

/// Must precede the first launch.
extern "C" [[gnu::visibility("default")]] void rx_observe(Observer callback, void *context) {
  observer = callback;
  observerContext = context;
}

} // namespace rx::emulator
