#pragma once

#include "Compiler.h"
#include "rx/Passes/Spaces.h"

#include <random>

namespace rx {

using Module = OwningOpRef<ModuleOp>;

template <class T>
T orThrow(Result<T> result) {
  if (!result)
    throw std::runtime_error(result.error());
  return std::move(*result);
}

/// The text of a file in the folder Inputs.
std::string readInput(const std::string &name);

/// A test's model, up to the stage at which it has tuning spaces.
class Model {
public:
  /// `text` is in ONNX's syntax. Inputs whose names start with "w_" become random weights.
  /// `options.force` applies to the rewrites alone, as it would narrow the lowerings.
  Model(const std::string &text, PipelineOptions options);

  Module fuse(ModuleOp module);
  Module schedule(ModuleOp module);
  EmittedModule emit(ModuleOp scheduled);
  Package package(ModuleOp scheduled);

  std::vector<Candidate> pointsOf(ContractOp op) const { return spaceOf(op, options); }
  std::vector<Candidate> pointsOf(KernelOp op) const { return spaceOf(op, *options.target); }

  /// A copy of `module` in which each `Op` has the point that `choose` takes of so many.
  template <class Op>
  Module configure(ModuleOp module, function_ref<size_t(size_t)> choose) const {
    Module copy = module.clone();
    copy->walk([&](Op op) {
      std::vector<Candidate> space = pointsOf(op);
      setConfig(op, space[choose(space.size())].config);
    });
    return copy;
  }

  /// Runs `package` twice, and compares its outputs with the reference interpreter's. The second
  /// run finds the exchanges used, and has inputs that need rescaling and repair.
  Result<> check(const Package &package, std::shared_ptr<Device> device);

  PipelineOptions options;
  std::shared_ptr<Workspace> workspace = Workspace::create();
  Module imported, rewritten;

private:
  struct Run {
    NamedTensors inputs;
    std::vector<HostTensor> expected;
  };
  Run prepareRun(const Package &package, bool isAwkward);

  std::string precisionName() const {
    return std::string(
        std::ranges::find(kPrecisions, options.precision, &NamedPrecision::precision)->name);
  }

  std::mt19937_64 random;
  std::vector<Run> runs;
};

} // namespace rx
