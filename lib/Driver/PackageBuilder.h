#pragma once

#include "Workspace.h"
#include "rx/Emit/EmitHip.h"
#include "rx/Runtime/Package.h"

namespace rx {

/// Describes IR in the runtime's terms.
class PackageBuilder {
public:
  /// Starts from `package`, whose weights and dimensions keep their numbers.
  explicit PackageBuilder(Workspace &workspace, Package package = {});

  /// Adds the inputs, the outputs and the replaceable weights of a module as it was imported.
  Result<> addInterface(ModuleOp imported);

  /// The plan of a scheduled module. Adds the weights that it reads.
  Result<Plan> buildPlan(ModuleOp scheduled, const EmittedModule &emitted);

  Package package;

private:
  Result<int64_t> addWeight(WeightOp weight);
  Port buildPort(Type type, DictionaryAttr attributes);
  std::vector<SizeExpr> convert(ExtentsAttr extents);
  SizeExpr convert(AffineExpr expr, ArrayRef<DimensionAttr> dimensions);
  BufferSlice sliceOf(Value buffer, BufferSlice::Space space, int64_t index, SizeExpr offset = 0);
  /// As `PlanCall`.
  Result<> buildCall(func::FuncOp function, ArrayRef<BufferSlice> arguments,
                     ArrayRef<BufferSlice> results, const EmittedModule &emitted, Steps &steps);
  Result<LaunchStep> buildLaunch(KernelOp kernel, const EmittedModule &emitted,
                                 DenseMap<Value, BufferSlice> &slices);

  Workspace &workspace;
  llvm::StringMap<int64_t> weightIndex;
  /// Of the plan being built.
  std::vector<int64_t> exchangeBytes;
};

} // namespace rx
