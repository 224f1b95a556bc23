#pragma once

#include <tl/expected.hpp>

#include <functional>
#include <sstream>
#include <string>

namespace rx {

/// A value, or a message for the user that names the thing at fault, the cause and the remedy.
template <class T = void>
using Result = tl::expected<T, std::string>;

template <class... Parts>
std::string toText(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

template <class... Parts>
[[nodiscard]] tl::unexpected<std::string> fail(const Parts &...parts) {
  return tl::make_unexpected(toText(parts...));
}

/// "a, b, c", from `nameOf` each item.
template <class Range, class NameOf>
std::string listOf(const Range &items, NameOf nameOf) {
  std::string list;
  for (const char *separator = ""; const auto &item : items) {
    list += toText(separator, std::invoke(nameOf, item));
    separator = ", ";
  }
  return list;
}

namespace detail {
template <class T>
T takeValue(Result<T> &result) {
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}
} // namespace detail

} // namespace rx

/// The value of a `Result`; if there is none, returns its error from the enclosing function.
#define RX_TRY(...)                                                                                \
  ({                                                                                               \
    auto rxTried = (__VA_ARGS__);                                                                  \
    if (!rxTried)                                                                                  \
      return ::tl::make_unexpected(std::move(rxTried.error()));                                    \
    ::rx::detail::takeValue(rxTried);                                                              \
  })
