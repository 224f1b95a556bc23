#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace rx::profile {

inline std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char &c : lower)
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

inline std::vector<std::string_view> split(std::string_view text, char separator = ' ') {
  std::vector<std::string_view> words;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

/// Whether `text` holds any of `words`, which have spaces between them.
inline bool mentionsAny(std::string_view text, std::string_view words) {
  return std::ranges::any_of(split(words),
                             [&](std::string_view word) { return text.find(word) != text.npos; });
}

} // namespace rx::profile
