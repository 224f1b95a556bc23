// Holds a model to the limits on nodes and on nesting, before any work is spent on it.
#pragma once

#include "Protos.h"

namespace rx::import {

void requireNesting(int64_t depth);

/// Looks at a model's bytes, as a parsed node takes a hundred times the memory. It lets damage
/// pass.
void requireFewNodes(std::string_view file);

/// Null unless the node calls one of the model's functions.
using FunctionOf = function_ref<const onnx::FunctionProto *(const onnx::NodeProto &)>;

/// The nodes of `graph` and of the graphs in it, with a function's counted at each call.
int64_t countNodes(const onnx::GraphProto &graph, FunctionOf functionOf);

} // namespace rx::import
