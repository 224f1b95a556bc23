#pragma once

#include <algorithm>
#include <ostream>
#include <string>

namespace rx {

/// While it lives, a stream shows control characters as '?'. Models, packages and traces choose
/// names that we print, and a terminal would obey an escape sequence in one.
class PlainStream : private std::streambuf {
public:
  explicit PlainStream(std::ostream &stream) : stream(stream), inner(stream.rdbuf(this)) {}
  PlainStream(const PlainStream &) = delete;
  ~PlainStream() override { stream.rdbuf(inner); }

private:
  std::streamsize xsputn(const char *start, std::streamsize count) override {
    std::string text(start, count);
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }, '?');
    return inner->sputn(text.data(), count);
  }

  int_type overflow(int_type next) override {
    char c = traits_type::to_char_type(next);
    return next == traits_type::eof() || xsputn(&c, 1) == 1 ? 0 : traits_type::eof();
  }

  int sync() override { return inner->pubsync(); }

  std::ostream &stream;
  std::streambuf *inner;
};

} // namespace rx
