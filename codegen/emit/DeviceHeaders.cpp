#include "rx/Emit/EmitHip.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/xxhash.h"

namespace rx {

static const llvm::StringMap<StringRef> &deviceFiles() {
  static const llvm::StringMap<StringRef> kFiles = {
#include "rx/DeviceHeaders.inc"
  };
  return kFiles;
}

static void append(StringRef path, llvm::StringSet<> &seen, std::string &text) {
  if (!seen.insert(path).second)
    return;
  for (StringRef line : llvm::split(deviceFiles().at(path).rtrim(), '\n')) {
    if (line.consume_front("#include \""))
      append(line.split('"').first, seen, text);
    else if (line != "#pragma once")
      text += (line + "\n").str();
  }
}

std::string deviceHeaderText(ArrayRef<StringRef> paths) {
  llvm::StringSet<> seen;
  std::string text;
  for (StringRef path : paths)
    append(path, seen, text);
  return text;
}

uint64_t skeletonsChecksum() {
  uint64_t sum = 0;
  for (const auto &[path, text] : deviceFiles())
    if (!path.starts_with("emulator/"))
      sum += llvm::xxh3_64bits(text);
  return sum;
}

} // namespace rx
