// A harness gives libFuzzer's input to the product, which may refuse it but must not crash.
#pragma once

#include "rx/Support/Files.h"

#include <fstream>
#include <iostream>

extern "C" {
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t mostSize, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t mostSize);
}

namespace rx::fuzz {

inline std::string_view textOf(const uint8_t *data, size_t size) {
  return {reinterpret_cast<const char *>(data), size};
}

/// A path in a folder of this process's own.
inline Path scratchPath(std::string_view name) {
  static const struct Folder {
    Path path = [] {
      std::string pattern = std::filesystem::temp_directory_path() / "rocm-graph-fuzz-XXXXXX";
      return Path(mkdtemp(pattern.data()));
    }();
    ~Folder() { std::filesystem::remove_all(path); }
  } folder;
  return folder.path / name;
}

inline Path scratchFile(std::string_view name, std::string_view contents) {
  Path path = scratchPath(name);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

/// Stops on an answer that is wrong.
inline void expect(bool holds, std::string_view claim) {
  if (holds)
    return;
  std::cerr << "it is not so that " << claim << '\n';
  std::abort();
}

template <class T>
T expectValue(Result<T> result) {
  if (!result)
    expect(false, "this succeeds: " + result.error());
  return detail::takeValue(result);
}

/// How many inputs the product has taken. A replay shows by this that the seeds are valid.
inline int acceptedCount = 0;

} // namespace rx::fuzz
