#pragma once

#include "rx/Support/Bytes.h"
#include "rx/Support/NarrowFormat.h"

#include <iosfwd>
#include <map>
#include <optional>
#include <vector>

namespace rx {

enum class NumberKind : uint8_t { Bool, Signed, Unsigned, Float, BrainFloat };

struct ElementType {
  NumberKind kind = NumberKind::Float;
  /// Of one element on its own. A tensor may pack them closer.
  int bytes = 4;
  const NarrowFormat *narrow = nullptr;

  bool operator==(const ElementType &) const = default;
  bool isFloat() const { return kind == NumberKind::Float || kind == NumberKind::BrainFloat; }
  int bits() const { return narrow ? narrow->bits : 8 * bytes; }
  bool isPacked() const { return bits() < 8; }
  /// NumPy's name, such as "float32", or that of ml_dtypes.
  std::string name() const;
  /// Empty unless tensors can have a type of that name.
  static std::optional<ElementType> named(std::string_view name);

  /// Wide enough to hold every 64-bit integer exactly.
  using Number = long double;
  Number load(const char *element) const;
  /// Floats round to nearest. An integer must be in the type's range.
  void store(Number value, char *element) const;
};

/// A row-major tensor of fixed shape.
struct HostType {
  ElementType element;
  std::vector<int64_t> shape;

  bool operator==(const HostType &) const = default;
  /// Whether no extent is negative and the size in bytes is far from overflowing.
  bool isValid() const;
  int64_t count() const;
  int64_t bytes() const { return (count() * element.bits() + 7) / 8; }
};

/// Prints "float32[2, 3]".
std::ostream &operator<<(std::ostream &out, const HostType &type);

/// Its bytes are little-endian and need not be aligned.
struct HostTensor {
  HostType type;
  Bytes data;

  ElementType::Number at(int64_t index) const;
};

using NamedTensors = std::map<std::string, HostTensor>;

} // namespace rx
