#pragma once

#include "Node.h"

namespace rx::import {

/// The axis that a DFT node transforms.
int64_t fourierAxisOf(Node &n);

} // namespace rx::import
