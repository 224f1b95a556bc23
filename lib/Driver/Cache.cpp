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

/// Makes room the first time, so that this process removes no entry that it uses.
static Result<Path> entryFor(std::string_view tool, std::string_view source) {
  Path folder = RX_TRY(cacheFolder()) / "code";
  static std::once_flag pruned;
  std::call_once(pruned,
                 [&] { llvm::pruneCache(folder.string(), {.MaxSizeBytes = kMostCachedBytes}); });
  // `pruneCache` touches only files with this prefix.
  return folder / ("llvmcache-" + digestOf(std::array{tool, source}));
}

/// An entry is its contents, then their digest, which a loader of libraries never looks at.
static Result<Bytes> readEntry(const Path &path) {
  constexpr size_t kDigestBytes = 32;
  Bytes entry = RX_TRY(mapFile(path));
  std::string_view contents =
      llvm::StringRef(entry.view).drop_back(std::min(kDigestBytes, entry.view.size()));
  if (!entry.view.ends_with(digestOf({&contents, 1})))
    return fail("it is damaged");
  return entry.slice(0, contents.size());
}

static Result<> writeEntry(const Path &path, std::string_view contents) {
  RX_TRY(createFolder(path.parent_path()));
  std::string digest = digestOf({&contents, 1});
  StagedFiles files;
  RX_TRY(files.add(path, std::array<std::string_view, 2>{contents, digest}));
  return files.commit();
}

Result<Bytes> cached(std::string_view tool, std::string_view source, const Maker &make) {
  Result<Path> path = entryFor(tool, source);
  if (Result<Bytes> entry = path.and_then(readEntry))
    return entry;
  Bytes made = RX_TRY(make());
  if (path)
    (void)writeEntry(*path, made.view);
  return made;
}

Result<Path> cachedLibrary(std::string_view tool, std::string_view source, const Maker &make) {
  Path library = RX_TRY(entryFor(tool, source)).concat(".so");
  if (readEntry(library))
    return library;
  if (Result<> created = createFolder(library.parent_path()); !created)
    return fail(created.error(), " by setting XDG_CACHE_HOME");
  RX_TRY(writeEntry(library, RX_TRY(make()).view));
  return library;
}

} // namespace rx
