#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rx {

/// A float of at most 8 bits, or an integer of fewer. C++ has no such type, so an element is a
/// *code*: its bits, as an unsigned number.
struct NarrowFormat {
  /// Floats differ in which codes they give up for infinities and NaN.
  enum class Kind : uint8_t { Signed, Unsigned, Finite, Ieee, NanIsOnes, NanIsMinusZero, Power };

  /// As the ml_dtypes package spells it.
  std::string_view name;
  Kind kind;
  int bits;
  int mantissaBits = 0, bias = 0;

  bool isFloat() const { return kind != Kind::Signed && kind != Kind::Unsigned; }
  /// A `Power` has none: it is 2^(code - bias), or NaN.
  int signBit() const { return kind == Kind::Power ? 0 : 1 << (bits - 1); }
  /// The code of the largest finite number.
  int largestCode() const;

  double decode(int code) const;
  /// The nearest finite number, ties to even. An integer must be in range.
  int encode(double value) const;

  /// Null if there is none.
  static const NarrowFormat *named(std::string_view name);
};

/// Tensors hold codes as ONNX does: with no gaps, each in the lowest bits that are still free.
int codeAt(std::string_view packed, int bits, int64_t index);
/// `codes` has one in the low bits of each byte.
std::string packCodes(std::string_view codes, int bits);
std::string unpackCodes(std::string_view packed, int bits, int64_t count);

} // namespace rx
