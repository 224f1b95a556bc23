// Changes a whole number, string or bracketed group, so that JSON, CSV and the header of a .npy
// file mostly still parse.
#include "Harness.h"

#include <algorithm>
#include <random>

namespace {

constexpr std::string_view kEdgeValues[] = {"0",
                                            "1",
                                            "2",
                                            "3",
                                            "-1",
                                            "-2",
                                            "16",
                                            "64",
                                            "65536",
                                            "2147483647",
                                            "2147483648",
                                            "4294967296",
                                            "72057594037927936",
                                            "4611686018427387904",
                                            "9223372036854775807",
                                            "-9223372036854775808",
                                            "18446744073709551615",
                                            "0.5",
                                            "1e-320",
                                            "1e-30",
                                            "1e11",
                                            "1e18",
                                            "1e308",
                                            "-1e308",
                                            "NaN",
                                            "Infinity",
                                            "null",
                                            "true",
                                            "\"\"",
                                            "[]",
                                            "{}",
                                            "[[]]"};

/// The numbers, the strings and the bracketed groups in `text`.
std::vector<std::string_view> valuesIn(std::string_view text) {
  std::vector<std::string_view> values;
  std::vector<size_t> opened;
  for (size_t at = 0, end; at < text.size(); at = end) {
    char c = text[at];
    end = at + 1;
    if (c == '"' || c == '\'') {
      end = std::min(text.find(c, end), text.size() - 1) + 1;
      values.push_back(text.substr(at, end - at));
    } else if (c == '-' || (c >= '0' && c <= '9')) {
      end = std::min(text.find_first_not_of("0123456789.e+-", end), text.size());
      values.push_back(text.substr(at, end - at));
    } else if (c == '[' || c == '{' || c == '(') {
      opened.push_back(at);
    } else if ((c == ']' || c == '}' || c == ')') && !opened.empty()) {
      values.push_back(text.substr(opened.back(), end - opened.back()));
      opened.pop_back();
    }
  }
  return values;
}

} // namespace

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t mostSize, unsigned seed) {
  std::mt19937 random(seed);
  std::string_view text = rx::fuzz::textOf(data, size);
  std::vector<std::string_view> values = valuesIn(text);
  // A database, among others, does not survive a shift of its bytes.
  bool isBinary = text.starts_with("SQLite");
  if (values.empty() || isBinary || random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, mostSize);

  auto pick = [&](const auto &from) { return from[random() % std::size(from)]; };
  auto pickWhere = [&](auto suits) {
    std::string_view value = pick(values);
    for (int tries = 0; tries < 16 && !suits(value); ++tries)
      value = pick(values);
    return value;
  };
  auto endOf = [&](std::string_view value) { return value.data() + value.size() - text.data(); };
  std::string_view old = pickWhere(
      [&](std::string_view value) { return !text.substr(endOf(value)).starts_with(':'); });
  std::string_view alike = pickWhere([&](std::string_view value) { return value[0] == old[0]; });

  std::string result(text);
  size_t at = old.data() - text.data();
  switch (random() % 6) {
  case 0:
    result.insert(at, std::string(alike) + ',');
    break;
  case 1:
    result.erase(at, old.size() + text.substr(endOf(old)).starts_with(','));
    break;
  case 2:
  case 3:
    result.replace(at, old.size(), alike);
    break;
  default:
    result.replace(at, old.size(), pick(kEdgeValues));
  }
  return result.copy(reinterpret_cast<char *>(data), mostSize);
}
