#pragma once

#include "rx/IR/Ops.h"

#include <string>

namespace rx {

/// The device's name for an element type; empty if it has none.
StringRef typeName(Type element);

std::string literalOf(TypedAttr value);

/// One element of the elementwise `op`, from its operands' expressions. Empty if the device cannot
/// compute it.
std::string scalarExpression(Operation *op, ArrayRef<std::string> operands);

/// The device function that combines two elements.
StringRef combinerName(Combiner kind);

} // namespace rx
