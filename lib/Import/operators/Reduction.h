#pragma once

#include "Node.h"

namespace rx::import {

Value softmax(Node &n, Value x, ArrayRef<int64_t> axes);

} // namespace rx::import
