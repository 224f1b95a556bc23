#pragma once

#include "Model.h"

namespace rx {

/// The graphs of Inputs/skeletons.onnxtxt by name, each as the text of a model.
const std::map<std::string, std::string> &skeletonCases();
std::shared_ptr<Model> loadCase(const std::string &name, const Target &target);

/// A model with a point chosen in each of its spaces.
struct Variant {
  /// `lowered` is what `fused` was made from.
  Variant(std::shared_ptr<Model> model, ModuleOp lowered, ModuleOp fused);

  /// The kernels that were given a point.
  std::vector<const EmittedKernel *> configuredKernels() const;

  std::shared_ptr<Model> model;
  Module scheduled;
  EmittedModule emitted;
  /// The points, for people.
  std::string configs;
};

Variant drawVariant(const std::shared_ptr<Model> &model, std::mt19937_64 &random);

/// Between them, these hold every lowering of each contraction, and every point of each kernel
/// that any lowering gives. Stops when `visit` returns false.
void forEachVariant(const std::shared_ptr<Model> &model, function_ref<bool(Variant)> visit);

/// Variants for one target whose kernels are built as one library, because host clang takes far
/// longer to start on a unit than to add a kernel.
class Batch {
public:
  /// `edit` may change the skeletons' text.
  explicit Batch(std::vector<Variant> variants, function_ref<void(std::string &)> edit = nullptr);

  /// Runs a variant under all of the emulator's checks, and compares its values.
  Result<> check(size_t index);

  const std::vector<Variant> variants;

private:
  EmittedModule joined;
  std::shared_ptr<Device> device;
};

} // namespace rx
