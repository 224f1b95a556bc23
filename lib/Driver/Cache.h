#pragma once

#include "rx/Support/Files.h"

namespace rx {

/// Ours, in the user's cache folder. It may not exist yet.
Result<Path> cacheFolder();

using Maker = std::function<Result<Bytes>()>;

/// What `make` gave when it was last called for this `tool` and `source`, or else what it gives
/// now. A cache that is damaged or cannot be written costs only time.
Result<Bytes> cached(std::string_view tool, std::string_view source, const Maker &make);

/// The same for a shared library, which loads only from a file. So the cache must be writable.
Result<Path> cachedLibrary(std::string_view tool, std::string_view source, const Maker &make);

} // namespace rx
