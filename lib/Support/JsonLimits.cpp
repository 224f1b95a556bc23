#include "rx/Support/JsonLimits.h"

#include "rx/Support/Limits.h"

#include <vector>

namespace rx {

Result<> checkJsonLimits(std::string_view json) {
  // The keys so far in each object or list that is open.
  std::vector<int64_t> keys;
  bool isInString = false, isEscaped = false;
  for (char c : json) {
    if (isInString) {
      isInString = isEscaped || c != '"';
      isEscaped = !isEscaped && c == '\\';
    } else if (c == '"') {
      isInString = true;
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
