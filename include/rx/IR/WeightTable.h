#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"

#include <memory>
#include <optional>

namespace rx {

/// Row-major, little-endian bytes by key. A bool takes one byte. They need not be aligned.
class WeightTable {
public:
  /// `owner` keeps `bytes` alive: a mapped file, a parsed model or a computed buffer.
  void add(llvm::StringRef key, llvm::ArrayRef<char> bytes, std::shared_ptr<const void> owner) {
    entries[key] = {bytes, std::move(owner)};
  }

  /// Empty for IR that was read as text.
  std::optional<llvm::ArrayRef<char>> find(llvm::StringRef key) const {
    auto found = entries.find(key);
    return found == entries.end() ? std::nullopt : std::optional(found->second.bytes);
  }

private:
  struct Entry {
    llvm::ArrayRef<char> bytes;
    std::shared_ptr<const void> owner;
  };
  llvm::StringMap<Entry> entries;
};

} // namespace rx
