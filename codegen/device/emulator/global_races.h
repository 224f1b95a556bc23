// Finds bytes of global memory that one thread of a launch writes and another touches. A barrier
// orders only LDS, so nothing separates two such accesses.
#pragma once

#include "emulator/abi.h"

#include <stdlib.h>
#include <sys/mman.h>

namespace rx::emulator {

inline bool contains(const RxBuffer &buffer, uintptr_t address, unsigned bytes) {
  uintptr_t offset = address - uintptr_t(buffer.begin);
  return offset < buffer.bytes && bytes <= buffer.bytes - offset;
}

/// Whether a kernel's pointers into a buffer are to constants, to variables, or both.
struct BufferRoles {
  bool isInput = false, isResult = false;
};

/// What has been done to one byte.
struct alignas(4) GlobalMark {
  static constexpr uint32_t kNobody = 0, kSeveral = (1 << 22) - 1;
  uint32_t toucher : 22, wasRead : 1, wasWritten : 1, value : 8;
};

/// An access to a buffer that the kernel may write. It is judged once it has taken place, since
/// ragged tiles store some elements twice, which is harmless if the values are equal.
struct GlobalAccess {
  const unsigned char *address;
  /// Null if there is no access.
  GlobalMark *marks;
  unsigned bytes, thread;
  bool isWrite, isAtomic;

  /// `self` tells the launch's threads apart. Returns what another did that races, or null.
  const char *record(uint64_t self) const {
    // Atomic accesses do not race with one another: their loads count for nothing, and their
    // stores all agree.
    if (isAtomic && !isWrite)
      return nullptr;
    auto toucher = uint32_t(self % (GlobalMark::kSeveral - 1) + 1);
    for (unsigned i = 0; i < bytes; ++i) {
      GlobalMark mark;
      __atomic_load(marks + i, &mark, __ATOMIC_RELAXED);
      bool isShared = mark.toucher != GlobalMark::kNobody && mark.toucher != toucher;
      uint32_t value = !isWrite ? mark.value : isAtomic ? 0 : address[i];
      if (isShared && isWrite && mark.wasRead)
        return "read";
      if (isShared && mark.wasWritten && (!isWrite || value != mark.value))
        return isWrite ? "gave another value" : "wrote";
      mark = {isShared ? GlobalMark::kSeveral : toucher, mark.wasRead || !isWrite,
              mark.wasWritten || isWrite, value};
      __atomic_store(marks + i, &mark, __ATOMIC_RELAXED);
    }
    return nullptr;
  }
};

/// A mark for each byte of the buffers that a launch may write. Only touched pages take memory.
class GlobalMarks {
public:
  GlobalMarks() = default;
  GlobalMarks(const GlobalMarks &) = delete;
  GlobalMarks &operator=(const GlobalMarks &) = delete;
  ~GlobalMarks() {
    for (unsigned i = 0; i < count; ++i)
      munmap(watched[i].marks, watched[i].buffer.bytes * sizeof(GlobalMark));
    free(watched);
  }

  /// False when the host is out of memory.
  bool watch(const RxBuffer &buffer, BufferRoles roles) {
    if (!roles.isResult)
      return true;
    void *grown = realloc(watched, (count + 1) * sizeof(Watched));
    if (!grown)
      return false;
    watched = static_cast<Watched *>(grown);
    void *pages = mmap(nullptr, buffer.bytes * sizeof(GlobalMark), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
      return false;
    watched[count++] = {buffer, static_cast<GlobalMark *>(pages), roles.isInput};
    return true;
  }

  /// Null outside the results. Also for a read of one that is an input too, as a growing
  /// concatenation is: under a guard, a kernel loads from anywhere in it and discards the value.
  GlobalMark *find(uintptr_t address, unsigned bytes, bool isWrite) const {
    for (const Watched *each = watched; each != watched + count; ++each)
      if (contains(each->buffer, address, bytes) && (isWrite || !each->isInput))
        return each->marks + (address - uintptr_t(each->buffer.begin));
    return nullptr;
  }

private:
  struct Watched {
    RxBuffer buffer;
    GlobalMark *marks;
    bool isInput;
  };
  Watched *watched = nullptr;
  unsigned count = 0;
};

} // namespace rx::emulator
