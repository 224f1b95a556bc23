#pragma once

#include "Node.h"

namespace rx::import {

/// `x` as the operand of a product. If the node works on 16-bit floats, it is rounded to their
/// type.
Value asFactor(Node &n, Value x);

/// NumPy's product of operands whose ranks are at least 1.
Value matMul(Node &n, Value a, Value b);
/// That product of two of the node's inputs, as factors.
Value multiplyInputs(Node &n, size_t first, size_t second);

} // namespace rx::import
