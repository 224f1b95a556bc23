#pragma once

#include "rx/Import/HostTypes.h"
#include "rx/Support/SizeRange.h"

#include <set>
#include <string>
#include <vector>

namespace rx {

struct ImportOptions {
  /// `--dim`: the sizes of each named dimension. Ranged.h says what a range makes of `@main`.
  llvm::StringMap<SizeRange> dimensions;
  /// `--bound`: by the name of a tensor, the most that a size of it that depends on data may be.
  llvm::StringMap<int64_t> bounds;
  /// `--cache-in-place`: outputs that append to an input share its memory. See Append.h.
  bool cacheInPlace = false;
  /// `--const`: inputs that become constants, and so are not arguments of `@main`.
  NamedTensors constants;
  /// One run's inputs, for a caller that has them before it compiles. They size the dimensions that
  /// `dimensions` leaves open. One whose value is needed as a shape or an axis is fixed as if it
  /// were in `constants`: those are the samples that name no argument and no replaceable weight.
  NamedTensors samples;
};

/// The name of the input or output that is element `index` of a sequence.
inline std::string elementName(StringRef sequence, size_t index) {
  return (sequence + "." + Twine(index)).str();
}
/// The dimensions that give the length of a sequence input, and 0 if an optional one is empty.
inline std::string lengthName(StringRef input) { return (input + ":length").str(); }
inline std::string presenceName(StringRef input) { return (input + ":present").str(); }

/// A model's file. Its imports, which may run side by side, read it once and share its weights.
struct OnnxFile {
  explicit OnnxFile(StringRef path);

  struct Contents;
  std::string path;
  std::shared_ptr<Contents> contents;
};

/// The model as `@main`, with static shapes. Emits one diagnostic on failure.
OwningOpRef<ModuleOp> importOnnx(MLIRContext *context, const OnnxFile &file,
                                 const ImportOptions &options = {});
inline OwningOpRef<ModuleOp> importOnnx(MLIRContext *context, StringRef path,
                                        const ImportOptions &options = {}) {
  return importOnnx(context, OnnxFile(path), options);
}

/// The names by which a backend test numbers its `input_N.pb` and `output_N.pb` files.
struct OnnxInterface {
  /// Those that have an initializer, and so need not be fed, come last.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Those of either kind that are not plain tensors. One may be in both.
  std::set<std::string> sequences, optionals;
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

/// The tensors in a serialized `OptionalProto` or else `SequenceProto`; nothing if the optional is
/// empty. Emits one diagnostic on failure.
FailureOr<std::optional<std::vector<HostTensor>>>
readContainerProto(MLIRContext *context, StringRef path, bool isOptional);

} // namespace rx
