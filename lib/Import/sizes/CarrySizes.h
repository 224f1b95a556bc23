#pragma once

#include "Operators.h"

namespace rx::import {

/// Whether an operator is still right if it reads across a true size with the padding masked. One
/// that counts elements, as a mean does, is not.
enum class Across : uint8_t { Refuse, Mask };

/// Builds `entry` on the extents of the node's inputs, and then follows their true sizes through
/// the ops that it made. Refuses if one of those moves elements along such an axis.
Results buildAndCarrySizes(const Operator &entry, Node &n, Across across = Across::Refuse);

} // namespace rx::import
