#pragma once

#include "rx/Runtime/Package.h"

#include <random>

namespace rx {

/// `count` elements for `port`: standard normal floats, or integers from its sample range.
Bytes randomElements(const Port &port, int64_t count, std::mt19937_64 &generator);

} // namespace rx
