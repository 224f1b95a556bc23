#pragma once

#include "rx/Support/Bytes.h"
#include "rx/Support/Result.h"

#include <filesystem>
#include <vector>

namespace rx {

using Path = std::filesystem::path;

Result<Bytes> mapFile(const Path &path);

/// Creates `path` and its parents, unless they exist.
Result<> createFolder(const Path &path);

/// Files that appear together or not at all: each is written under a temporary name, and `commit`
/// renames them. Those not committed are removed.
class StagedFiles {
public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles &) = delete;
  StagedFiles &operator=(const StagedFiles &) = delete;
  ~StagedFiles();

  /// Writes the pieces one after another, without joining them in memory.
  Result<> add(const Path &path, std::span<const std::string_view> pieces);
  Result<> add(const Path &path, std::string_view contents) { return add(path, {&contents, 1}); }
  Result<> commit();

private:
  struct File {
    Path temporary, destination;
  };
  std::vector<File> files;
};

} // namespace rx
