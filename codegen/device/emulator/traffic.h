// Regroups the accesses that a wave's lanes made one after another into the wave-wide instructions
// of a GPU, and counts their bank conflicts and cache lines.
#pragma once

#include "emulator/abi.h"
#include "emulator/target.h"

#include <stdlib.h>

namespace rx::emulator {

struct Access {
  /// The calling instruction. Each lane's n-th access from one site is the same GPU instruction.
  uintptr_t site;
  /// For LDS, the offset into it.
  uintptr_t address;
  unsigned lane, bytes;
  bool isLds, isWrite;
  uint64_t order = 0;
};

class TrafficCounter {
public:
  ~TrafficCounter() { free(log); }

  /// Lanes must come in ascending order. False when the host is out of memory.
  bool record(Access access) {
    if (size == capacity) {
      capacity = 2 * capacity + 1024;
      void *grown = realloc(log, capacity * sizeof(Access));
      if (!grown)
        return false;
      log = static_cast<Access *>(grown);
    }
    access.order = size;
    log[size++] = access;
    return true;
  }

  /// Counts what was recorded since the last call.
  void flush(const Target &target) {
    if (size == 0)
      return;
    sortBySiteAndOrder();
    for (uint64_t i = 0, repeat = 0; i < size; ++i) {
      bool again = i > 0 && log[i].site == log[i - 1].site && log[i].lane == log[i - 1].lane;
      log[i].order = repeat = again ? repeat + 1 : 0;
    }
    sortBySiteAndOrder();
    for (const Access *begin = log, *end = log; begin != log + size; begin = end) {
      while (end != log + size && end->site == begin->site && end->order == begin->order)
        ++end;
      countLds(target, begin, end);
      countGlobal(begin, end);
    }
    size = 0;
  }

  void addTo(RxCounters &sum) const {
    __atomic_fetch_add(&sum.ldsAccesses, counted.ldsAccesses, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum.ldsBankConflicts, counted.ldsBankConflicts, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum.globalBytes, counted.globalBytes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum.globalLines, counted.globalLines, __ATOMIC_RELAXED);
  }

private:
  static constexpr unsigned kWriteBanks = 32, kMaxBanks = 64, kBankBytes = 4, kLineBytes = 128;

  void sortBySiteAndOrder() {
    qsort(log, size, sizeof(Access), [](const void *left, const void *right) {
      const Access &a = *static_cast<const Access *>(left),
                   &b = *static_cast<const Access *>(right);
      if (a.site != b.site)
        return a.site < b.site ? -1 : 1;
      return a.order < b.order ? -1 : int(a.order > b.order);
    });
  }

  static unsigned banksOf(const Target &target, const Access &access) {
    return access.isWrite ? kWriteBanks : target.ldsReadBanks;
  }

  /// Lanes of one group are served together.
  static unsigned groupOf(const Target &target, const Access &access) {
    if (access.bytes == 16 && !access.isWrite)
      return access.lane / 32 * 4 + (target.ldsTurnOfQuad >> (28 - access.lane % 32 / 4 * 4) & 15);
    unsigned words = (access.bytes + kBankBytes - 1) / kBankBytes;
    return access.lane / (banksOf(target, access) / words);
  }

  /// A group takes as many cycles as its busiest bank has distinct words. Accesses are aligned, so
  /// their first words decide it.
  void countLds(const Target &target, const Access *begin, const Access *end) {
    constexpr unsigned kGroups = kMaxLanes / 8;
    unsigned words[kGroups][kMaxBanks] = {}, cycles[kGroups] = {};
    for (const Access *access = begin; access != end; ++access) {
      unsigned group = groupOf(target, *access);
      uintptr_t word = access->address / kBankBytes;
      bool isNew = access->isLds;
      for (const Access *earlier = begin; isNew && earlier != access; ++earlier)
        isNew = earlier->address / kBankBytes != word || groupOf(target, *earlier) != group;
      if (isNew && ++words[group][word % banksOf(target, *access)] > cycles[group])
        ++(cycles[group]++ == 0 ? counted.ldsAccesses : counted.ldsBankConflicts);
    }
  }

  void countGlobal(const Access *begin, const Access *end) {
    for (const Access *access = begin; access != end; ++access) {
      if (access->isLds)
        continue;
      bool isNew = true;
      for (const Access *earlier = begin; isNew && earlier != access; ++earlier)
        isNew = earlier->address / kLineBytes != access->address / kLineBytes;
      counted.globalBytes += access->bytes;
      counted.globalLines += isNew;
    }
  }

  Access *log = nullptr;
  uint64_t size = 0, capacity = 0;
  RxCounters counted = {};
};

} // namespace rx::emulator
