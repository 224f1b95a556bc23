#pragma once

#include "rx/Support/Result.h"

namespace rx {

/// Call this before parsing `json` into a tree, whose copies recurse and whose keys may be searched
/// one by one. It does not check the syntax.
Result<> checkJsonLimits(std::string_view json);

} // namespace rx
