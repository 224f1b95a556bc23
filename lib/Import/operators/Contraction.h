#pragma once

#include "Node.h"

namespace rx::import {

/// NumPy's product of operands whose ranks are at least 1.
Value matMul(Node &n, Value a, Value b);

} // namespace rx::import
