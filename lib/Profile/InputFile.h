#pragma once

#include "rx/Support/Files.h"

#include <zlib.h>

namespace rx::profile {

/// A file, gzipped or not, as a stream of bytes with no byte-order mark. The names in capitals are
/// those that RapidJSON requires of a stream.
class InputFile {
public:
  using Ch = char;

  static Result<InputFile> open(const Path &path);

  /// Some of the bytes that come next. Empty at the end.
  std::string_view window() const { return {next, end}; }
  void nextWindow();
  bool isGzipped() const { return !gzdirect(file.get()); }
  /// Says that an event, a row or a string has ended, and so is no longer held in memory.
  void endItem() { itemStart = passed; }
  /// Fails if the bytes ended early: they could not be read or unpacked, or passed a limit.
  Result<> status() const;

  char Peek() const { return *next; }
  char Take() {
    char taken = *next;
    if (next != end && ++next == end)
      nextWindow();
    return taken;
  }
  size_t Tell() const { return passed + (next - buffer.data()); }
  // Only parsing in place calls these.
  char *PutBegin() { return nullptr; }
  void Put(char) {}
  size_t PutEnd(char *) { return 0; }

private:
  explicit InputFile(gzFile file);
  Result<> checkLimits() const;

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file;
  /// A zero follows the window.
  std::vector<char> buffer;
  const char *next, *end;
  /// The offsets of this window, and of the one in which the item at hand began.
  int64_t passed = 0, itemStart = 0;
  Result<> limits;
};

} // namespace rx::profile
