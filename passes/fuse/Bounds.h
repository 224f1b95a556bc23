#pragma once

#include "Slots.h"

namespace rx {

/// Stores values where fusing on would make a kernel's indices too long.
void boundIndices(func::FuncOp function);

/// Stores parts of the concatenations that would give a kernel too many arguments.
void boundConcatenations(func::FuncOp function, const Slots &slots);

} // namespace rx
