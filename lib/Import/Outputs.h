#pragma once

#include "Node.h"

namespace rx::import {

NamedAttrList portAttributes(Builder &b, StringRef name, const HostType &type);

/// Ends `main` with each tensor of `outputs`, and then the sizes that the runtime reads back.
void returnOutputs(Arithmetic &b, func::FuncOp main, const onnx::GraphProto &graph,
                   ArrayRef<TypedValue> outputs, TrueSizes &sizes);

} // namespace rx::import
