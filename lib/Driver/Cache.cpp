#include "Cache.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/Path.h"

#include <mutex>

namespace rx {

constexpr uint64_t kMostCachedBytes = 1 << 30;

Result<Path> cacheFolder() {
  llvm::SmallString<128> cache;
  if (!llvm::sys::path::cache_directory(cache))
    return fail("there is no cache folder; set XDG_CACHE_HOME");
  return Path(cache.c_str()) / "rocm-graph";
}

/// An entry is the digest of its contents, then those.
static Result<Bytes> readEntry(const Path &path) {
  constexpr size_t kDigestBytes = 32;
  Bytes entry = RX_TRY(mapFile(path));
  std::string_view contents = entry.view.substr(std::min(kDigestBytes, entry.view.size()));
  if (!entry.view.starts_with(digestOf({&contents, 1})))
    return fail("it is damaged");
  return entry.slice(kDigestBytes, contents.size());
}

static Result<> writeEntry(const Path &path, std::string_view contents) {
  RX_TRY(createFolder(path.parent_path()));
  static std::once_flag pruned;
  std::call_once(pruned, [&] {
    llvm::pruneCache(path.parent_path().string(), {.MaxSizeBytes = kMostCachedBytes});
  });
  std::string digest = digestOf({&contents, 1});
  StagedFiles files;
  RX_TRY(files.add(path, std::array<std::string_view, 2>{digest, contents}));
  return files.commit();
}

Result<Bytes> cached(std::string_view tool, std::string_view source,
                     const std::function<Result<Bytes>()> &make) {
  Result<Path> folder = cacheFolder();
  if (!folder)
    return make();
  // `pruneCache` touches only files with this prefix.
  Path path = *folder / "code" / ("llvmcache-" + digestOf(std::array{tool, source}));
  if (Result<Bytes> entry = readEntry(path))
    return entry;
  Bytes made = RX_TRY(make());
  (void)writeEntry(path, made.view);
  return made;
}

} // namespace rx
