#pragma once

#include "Protos.h"
#include "rx/Import/ImportOnnx.h"

namespace rx::import {

/// A graph input whose shape is settled.
struct Input {
  StringRef name;
  DataType dataType;
  RankedTensorType type;
  /// Its value from `--const`.
  const HostTensor *fixed = nullptr;
  /// Its value unless it is fed.
  const onnx::TensorProto *initializer = nullptr;
};

/// The initializers of `graph`, by name.
llvm::StringMap<const onnx::TensorProto *> initializersOf(const onnx::GraphProto &graph);

/// Refuses with every dimension that stays unbound, and any option that does not fit the model.
SmallVector<Input> bindInputs(MLIRContext *context, const onnx::ModelProto &model,
                              const ImportOptions &options);

} // namespace rx::import
