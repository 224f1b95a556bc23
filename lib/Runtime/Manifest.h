#pragma once

#include "rx/Runtime/Package.h"

namespace rx {

/// Where a weight, a code object or a module's text lies among the package's data.
struct BlobPlace {
  uint64_t offset = 0, bytes = 0;
};

/// Everything in the package except its blobs, as JSON. `place` says where each blob goes.
std::string printManifest(const Package &package,
                          const std::function<BlobPlace(std::string_view)> &place);

/// The package that `text` describes, with its blobs in `data`. It is not yet validated.
Result<Package> parseManifest(std::string_view text, const Bytes &data);

} // namespace rx
