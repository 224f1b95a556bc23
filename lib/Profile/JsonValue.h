#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

namespace rx::profile {

/// A view of a value on a tape: its kind, a 32-bit word, and then as many bytes as the word says.
/// Those of a list are its items; an object's alternate between keys and values. Unlike a tree, a
/// tape needs no allocation, and a part of it can be kept as a string.
class JsonValue {
public:
  /// A `Small` integer is the word itself. `Other` is null, true or false.
  enum class Kind : char { Other, Small, Integer, Real, Text, List, Object };
  static constexpr size_t kHeadBytes = 5;

  static void writeHead(std::string &tape, Kind kind, uint32_t word) {
    tape += static_cast<char>(kind);
    tape.append(reinterpret_cast<const char *>(&word), sizeof word);
  }

  JsonValue() = default;
  explicit JsonValue(const char *start) : start(start) {}

  Kind kind() const { return static_cast<Kind>(*start); }
  std::string_view bytes() const { return {start, kHeadBytes + payload().size()}; }
  /// The value that follows it on the tape.
  JsonValue next() const { return JsonValue(start + bytes().size()); }

  /// Each of these is empty for a value of another kind.
  std::string_view text() const { return kind() == Kind::Text ? payload() : ""; }
  std::optional<int64_t> integer() const {
    if (kind() == Kind::Small)
      return read<uint32_t>(1);
    // Some tools write every number with a point.
    if (kind() == Kind::Real) {
      auto real = read<double>(kHeadBytes);
      bool isWhole = std::abs(real) <= 0x1p53 && real == std::trunc(real);
      return isWhole ? std::optional(static_cast<int64_t>(real)) : std::nullopt;
    }
    return kind() == Kind::Integer ? std::optional(read<int64_t>(kHeadBytes)) : std::nullopt;
  }
  std::optional<double> number() const {
    return kind() == Kind::Real ? read<double>(kHeadBytes) : std::optional<double>(integer());
  }
  std::vector<JsonValue> items() const {
    std::vector<JsonValue> found;
    if (kind() == Kind::List)
      for (JsonValue item(payload().data()); item.start != next().start; item = item.next())
        found.push_back(item);
    return found;
  }

  /// Null unless this is an object that has the key.
  JsonValue operator[](std::string_view key) const {
    if (kind() == Kind::Object)
      for (JsonValue name(payload().data()); name.start != next().start; name = name.next().next())
        if (name.payload() == key)
          return name.next();
    return {};
  }

private:
  template <class T>
  T read(size_t offset) const {
    T value;
    std::memcpy(&value, start + offset, sizeof value);
    return value;
  }
  std::string_view payload() const {
    return {start + kHeadBytes, kind() == Kind::Small ? 0 : read<uint32_t>(1)};
  }

  static constexpr char kNull[kHeadBytes] = {};
  const char *start = kNull;
};

} // namespace rx::profile
