// How accurate matrix products are. docs/numerics.md has the details.
#pragma once

#include "rx/Support/Result.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace rx {

enum class Precision : uint8_t { Fp32, Tf32, Fp16, Bf16 };

struct NamedPrecision {
  Precision precision;
  std::string_view name, meaning;
};

inline constexpr std::array kPrecisions = {
    NamedPrecision{Precision::Fp32, "fp32", "as accurate as fp32"},
    NamedPrecision{Precision::Tf32, "tf32", "11 bits, with fp32's range"},
    NamedPrecision{Precision::Fp16, "fp16", "operands rounded to fp16"},
    NamedPrecision{Precision::Bf16, "bf16", "8 bits, with fp32's range"}};

inline Result<Precision> precisionNamed(std::string_view name) {
  for (const NamedPrecision &known : kPrecisions)
    if (known.name == name)
      return known.precision;
  return fail("unknown precision '", name, "'; choose from ",
              listOf(kPrecisions, &NamedPrecision::name));
}

} // namespace rx
