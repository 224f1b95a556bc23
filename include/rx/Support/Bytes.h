#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace rx {

/// Read-only bytes and whatever keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  /// Takes over a string or a vector.
  template <class Container>
  static Bytes own(Container container) {
    auto owner = std::make_shared<const Container>(std::move(container));
    std::span all(*owner);
    return {{reinterpret_cast<const char *>(all.data()), all.size_bytes()}, owner};
  }

  Bytes slice(size_t offset, size_t size) const { return {view.substr(offset, size), owner}; }
};

/// XXH3 of the pieces, joined. It detects damage, not tampering.
uint64_t checksumOf(std::span<const std::string_view> pieces);

/// A 128-bit XXH3 of the pieces, joined, as 32 hexadecimal digits.
std::string digestOf(std::span<const std::string_view> pieces);

} // namespace rx
