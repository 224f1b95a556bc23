#pragma once

#include "Protos.h"
#include "rx/Import/ImportOnnx.h"
#include "sizes/Formulas.h"

namespace rx::import {

/// A tensor among the graph's inputs, whose shape is settled.
struct Input {
  std::string name;
  DataType dataType;
  RankedTensorType type;
  /// Its value from `--const`.
  const HostTensor *fixed = nullptr;
  /// Its value unless it is fed.
  const onnx::TensorProto *initializer = nullptr;
  /// Empty unless a size ranges. Then `type` has the largest.
  SmallVector<Formula> sizes;
};

/// A graph input: one tensor, those of a sequence, or none for an empty optional.
struct GraphInput {
  StringRef name;
  DataType dataType;
  bool isSequence = false;
  std::vector<Input> tensors;
};

/// The type of the element of an optional; any other as it is.
onnx::TypeProto withoutOptional(const onnx::TypeProto &type);

/// The initializers of `graph`, by name.
llvm::StringMap<const onnx::TensorProto *> initializersOf(const onnx::GraphProto &graph);

/// Refuses with every dimension that stays unbound, and any option that does not fit the model.
std::vector<GraphInput> bindInputs(MLIRContext *context, const onnx::ModelProto &model,
                                   const ImportOptions &options, Formulas &formulas);

} // namespace rx::import
