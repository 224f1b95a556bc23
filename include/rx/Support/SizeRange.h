#pragma once

#include "rx/Support/Result.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace rx {

/// The sizes that `--dim` allows a dimension, with both ends included.
struct SizeRange {
  SizeRange(int64_t only = 0) : min(only), max(only) {}
  SizeRange(int64_t min, int64_t max) : min(min), max(max) {}

  int64_t min, max;
  /// If not empty, the size in terms of other dimensions, such as `past+sequence`. The range is
  /// then unused.
  std::string formula;

  bool isFixed() const { return min == max; }
  bool operator==(const SizeRange &) const = default;

  /// Reads `N`, `A..B` or a formula.
  static Result<SizeRange> parse(std::string_view text) {
    auto read = [](std::string_view digits, int64_t &size) {
      const char *end = digits.data() + digits.size();
      auto [stop, error] = std::from_chars(digits.data(), end, size);
      return error == std::errc() && stop == end && size >= 0;
    };
    size_t dots = text.find("..");
    SizeRange range;
    if (dots == std::string_view::npos &&
        std::ranges::any_of(text, [](unsigned char c) { return std::isalpha(c); })) {
      range.formula = text;
      return range;
    }
    if (!read(text.substr(0, dots), range.min) ||
        !read(dots == std::string_view::npos ? text : text.substr(dots + 2), range.max))
      return fail("is not of the form NAME=N or NAME=A..B, with sizes of 0 or more");
    if (range.min > range.max)
      return fail("has its larger size first");
    return range;
  }
};

} // namespace rx
