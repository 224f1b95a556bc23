#pragma once

#include "rx/Import/HostTypes.h"

#include <string>
#include <vector>

namespace rx {

struct ImportOptions {
  /// `--dim`: the size of each named dimension.
  llvm::StringMap<int64_t> dimensions;
  /// `--const`: inputs that become constants, and so are not arguments of `@main`.
  NamedTensors constants;
  /// One run's inputs, for a caller that has them before it compiles. They size the dimensions that
  /// `dimensions` leaves open. One whose value is needed as a shape or an axis is fixed as if it
  /// were in `constants`: those are the samples that name no argument and no replaceable weight.
  NamedTensors samples;
};

/// The model as `func.func @main`, with static shapes. Emits one diagnostic on failure.
OwningOpRef<ModuleOp> importOnnx(MLIRContext *context, StringRef path,
                                 const ImportOptions &options = {});

/// The names by which a backend test numbers its `input_N.pb` and `output_N.pb` files.
struct OnnxInterface {
  /// Those that have an initializer, and so need not be fed, come last.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// Emits one diagnostic on failure.
FailureOr<OnnxInterface> readOnnxInterface(MLIRContext *context, StringRef path);

struct TensorFile {
  /// May be empty.
  std::string name;
  HostTensor tensor;
};

/// Reads a serialized `TensorProto`. Emits one diagnostic on failure.
FailureOr<TensorFile> readTensorProto(MLIRContext *context, StringRef path);

} // namespace rx
