#include "DeviceHeaders.h"

#include "rx/Emit/EmitHip.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace rx {

static void append(StringRef path, llvm::StringSet<> &seen, std::string &text) {
  static const llvm::StringMap<StringRef> kFiles = {
#include "rx/DeviceHeaders.inc"
  };
  if (!seen.insert(path).second)
    return;
  for (StringRef line : llvm::split(kFiles.at(path).rtrim(), '\n')) {
    if (line.consume_front("#include \""))
      append(line.split('"').first, seen, text);
    else if (line != "#pragma once")
      text += (line + "\n").str();
  }
}

std::string inlineHeaders(ArrayRef<StringRef> paths) {
  llvm::StringSet<> seen;
  std::string text;
  for (StringRef path : paths)
    append(path, seen, text);
  return text;
}

std::string deviceHeaderText(StringRef path) { return inlineHeaders(path); }

} // namespace rx
