#pragma once

#include "rx/Driver/Commands.h"
#include "rx/Import/ImportOnnx.h"
#include "rx/Support/HostTensor.h"

#include "mlir/Pass/PassManager.h"

namespace rx {

/// An MLIR context whose diagnostics become `Result`s. It owns the weights of the modules in it.
class Workspace : public std::enable_shared_from_this<Workspace> {
public:
  static std::shared_ptr<Workspace> create() { return std::shared_ptr<Workspace>(new Workspace); }

  MLIRContext *context() { return &mlirContext; }

  /// The first error emitted since the last call, with its notes.
  tl::unexpected<std::string> takeError();

  template <class T>
  Result<T> check(FailureOr<T> result) {
    if (failed(result))
      return takeError();
    return std::move(*result);
  }

  /// `samples` are as in `ImportOptions`.
  Result<OwningOpRef<ModuleOp>> import(const OnnxFile &model, const ModelOptions &options,
                                       const NamedTensors &samples = {});
  Result<OwningOpRef<ModuleOp>> import(const Path &model, const ModelOptions &options,
                                       const NamedTensors &samples = {}) {
    return import(OnnxFile(model.string()), options, samples);
  }

  /// The text of a module.
  Result<OwningOpRef<ModuleOp>> parse(StringRef text);

  /// Runs the passes that `addPasses` adds.
  Result<> run(ModuleOp module, function_ref<void(OpPassManager &)> addPasses);

  /// A copy of `module` after those.
  Result<OwningOpRef<ModuleOp>> transform(ModuleOp module,
                                          function_ref<void(OpPassManager &)> addPasses);

private:
  Workspace();

  MLIRContext mlirContext{MLIRContext::Threading::DISABLED};
  std::string firstError;
};

/// Adds the ONNX nodes that `location` names.
void collectNodeNames(Location location, SetVector<StringRef> &names);

Result<NamedTensors> readNpyFiles(const NamedFiles &files);

} // namespace rx
