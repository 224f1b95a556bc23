#include "OutputNames.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace rx {

static std::string safeStem(const std::string &name) {
  constexpr size_t kMostBytes = 120;
  std::string stem = name.empty() ? "output" : name.substr(0, kMostBytes);
  for (char &c : stem)
    if (!llvm::isAlnum(c) && (&c == stem.data() || (c != '.' && c != '-')))
      c = '_';
  return stem;
}

std::vector<std::string> fileNamesFor(const std::vector<std::string> &tensorNames) {
  std::vector<std::string> files(tensorNames.size());
  // For each stem that is taken, the last number tried after it.
  llvm::StringMap<int> taken;
  auto take = [&](llvm::StringRef stem) { return taken.try_emplace(stem.lower(), 1).second; };
  for (auto [name, file] : llvm::zip_equal(tensorNames, files))
    if (safeStem(name) == name && take(name))
      file = name + ".npy";
  for (auto [name, file] : llvm::zip_equal(tensorNames, files)) {
    if (!file.empty())
      continue;
    std::string base = safeStem(name), stem = base;
    while (!take(stem))
      stem = base + "-" + std::to_string(++taken[llvm::StringRef(base).lower()]);
    file = stem + ".npy";
  }
  return files;
}

} // namespace rx
