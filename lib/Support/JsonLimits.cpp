#include "rx/Support/JsonLimits.h"

#include "rx/Support/Limits.h"

#include <charconv>
#include <cmath>
#include <vector>

namespace rx {

/// Just past the string that opens at `start`.
static size_t endOfString(std::string_view json, size_t start) {
  size_t at = start + 1;
  while (at < json.size() && json[at] != '"')
    at += json[at] == '\\' ? 2 : 1;
  return at + 1;
}

/// The library converts any number to the integer that is asked for, even if that is undefined.
static bool fitsInteger(std::string_view number) {
  int64_t whole = 0;
  double real = 0;
  auto [end, error] = std::from_chars(number.begin(), number.end(), whole);
  if (error == std::errc() && end == number.end())
    return true;
  std::from_chars(number.begin(), number.end(), real);
  return std::abs(real) < 0x1p63;
}

Result<> checkJsonLimits(std::string_view json) {
  // The keys so far in each object or list that is open.
  std::vector<int64_t> keys;
  for (size_t at = 0, end; at < json.size(); at = end) {
    char c = json[at];
    end = at + 1;
    if (c == '"') {
      end = endOfString(json, at);
    } else if (c == '-' || (c >= '0' && c <= '9')) {
      end = json.find_first_not_of("0123456789+-.eE", at);
      if (!fitsInteger(json.substr(at, end - at)))
        return fail("a number in it is past the limit of 64 bits");
    } else if (c == '{' || c == '[') {
      keys.push_back(0);
      if (std::ssize(keys) > kMaxJsonNesting)
        return fail("it is nested past the limit of ", kMaxJsonNesting, " levels");
    } else if (!keys.empty() && (c == '}' || c == ']')) {
      keys.pop_back();
    } else if (!keys.empty() && c == ':' && ++keys.back() > kMaxJsonKeys) {
      return fail("an object in it is past the limit of ", kMaxJsonKeys, " keys");
    }
  }
  return {};
}

} // namespace rx
