#include "rx/Support/NarrowFormat.h"

#include <cmath>

namespace rx {
using enum NarrowFormat::Kind;

constexpr NarrowFormat kFormats[] = {
    {"int2", Signed, 2},
    {"int4", Signed, 4},
    {"uint2", Unsigned, 2},
    {"uint4", Unsigned, 4},
    {"float4_e2m1fn", Finite, 4, 1, 1},
    {"float6_e2m3fn", Finite, 6, 3, 1},
    {"float6_e3m2fn", Finite, 6, 2, 3},
    {"float8_e4m3fn", NanIsOnes, 8, 3, 7},
    {"float8_e4m3fnuz", NanIsMinusZero, 8, 3, 8},
    {"float8_e5m2", Ieee, 8, 2, 15},
    {"float8_e5m2fnuz", NanIsMinusZero, 8, 2, 16},
    {"float8_e8m0fnu", Power, 8, 0, 127},
};

const NarrowFormat *NarrowFormat::named(std::string_view name) {
  for (const NarrowFormat &format : kFormats)
    if (format.name == name)
      return &format;
  return nullptr;
}

int NarrowFormat::largestCode() const {
  int ones = (kind == Unsigned || kind == Power ? 1 << bits : signBit()) - 1;
  return ones - (kind == Ieee || kind == Power ? 1 << mantissaBits : kind == NanIsOnes ? 1 : 0);
}

double NarrowFormat::decode(int code) const {
  if (!isFloat())
    return code > largestCode() ? code - (1 << bits) : code;
  int magnitude = code & ~signBit(), exponent = magnitude >> mantissaBits;
  double sign = magnitude == code ? 1 : -1;
  if (kind == Ieee && magnitude == largestCode() + 1)
    return sign * INFINITY;
  if (magnitude > largestCode() || (kind == NanIsMinusZero && code == signBit()))
    return NAN;
  if (kind != Power)
    exponent = std::max(exponent, 1);
  return sign *
         std::ldexp(magnitude - ((exponent - 1) << mantissaBits), exponent - bias - mantissaBits);
}

int NarrowFormat::encode(double value) const {
  if (!isFloat())
    return static_cast<int>(value) & ((1 << bits) - 1);
  double magnitude = std::fmin(std::abs(value), decode(largestCode()));
  if (kind == Power)
    return std::max(std::ilogb(magnitude * 4 / 3), -bias) + bias;
  int exponent = std::max(std::ilogb(magnitude), 1 - bias);
  int code = ((exponent + bias - 1) << mantissaBits) +
             static_cast<int>(std::nearbyint(std::ldexp(magnitude, mantissaBits - exponent)));
  return std::signbit(value) && (code != 0 || kind != NanIsMinusZero) ? code | signBit() : code;
}

int codeAt(std::string_view packed, int bits, int64_t index) {
  auto byteWith = [&](int64_t bit) { return static_cast<uint8_t>(packed[bit / 8]); };
  int64_t first = index * bits;
  return (byteWith(first) | byteWith(first + bits - 1) << 8) >> first % 8 & ((1 << bits) - 1);
}

std::string packCodes(std::string_view codes, int bits) {
  std::string packed((codes.size() * bits + 7) / 8, 0);
  for (size_t first = 0; char code : codes) {
    int placed = (code & ((1 << bits) - 1)) << first % 8;
    packed[first / 8] = static_cast<char>(packed[first / 8] | placed);
    if (placed >> 8)
      packed[first / 8 + 1] = static_cast<char>(placed >> 8);
    first += bits;
  }
  return packed;
}

std::string unpackCodes(std::string_view packed, int bits, int64_t count) {
  std::string codes(count, 0);
  for (int64_t i = 0; i < count; ++i)
    codes[i] = static_cast<char>(codeAt(packed, bits, i));
  return codes;
}

} // namespace rx
