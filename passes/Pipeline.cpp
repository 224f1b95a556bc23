#include "rx/IR/Append.h"
#include "rx/Passes/Passes.h"

#include "mlir/Transforms/Passes.h"

namespace rx {
#define GEN_PASS_DEF_SETTARGETPASS
#include "rx/Passes/Passes.h.inc"

namespace {

struct SetTarget : impl::SetTargetPassBase<SetTarget> {
  using SetTargetPassBase::SetTargetPassBase;

  void runOnOperation() override {
    if (!findTarget(name.getValue())) {
      getOperation().emitError() << "unknown target '" << name << "'";
      return signalPassFailure();
    }
    getOperation()->setAttr(kTargetAttr, StringAttr::get(&getContext(), name));
  }
};

bool hasFixedShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.hasStaticShape() || tensor.getEncoding() ||
      !tensor.getElementType().isIntOrFloat())
    return false;
  int64_t bytes = bytesOf(tensor.getElementType());
  return llvm::none_of(tensor.getShape(),
                       [&](int64_t extent) { return llvm::MulOverflow(bytes, extent, bytes); });
}

LogicalResult checkCompilable(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("cannot compile a function that is not one block");
  if (!llvm::all_of(function.getArgumentTypes(), hasFixedShape))
    return function.emitError("cannot compile arguments that are not tensors of fixed size");
  for (Operation &op : function.front().without_terminator()) {
    auto constant = dyn_cast<arith::ConstantOp>(op);
    bool isKnown = constant ? isa<DenseElementsAttr>(constant.getValue())
                            : isElementwise(&op) ||
                                  isa<WeightOp, IotaOp, ViewOp, ContractOp, ReduceOp, GatherOp,
                                      ConcatOp, AppendOp, MaterializeOp, AnchorOpInterface>(op);
    if (!isKnown || !hasFixedShape(op.getResult(0).getType()))
      return op.emitError("cannot compile this: the pipeline takes what the importer makes, on "
                          "tensors of fixed size");
  }
  return success();
}

/// Later passes rely on this, and IR written by hand may not keep to it.
struct CheckCompilable : PassWrapper<CheckCompilable, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckCompilable)

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(checkCompilable(function)))
        return signalPassFailure();
  }
};

} // namespace

void buildRewriteStage(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(std::make_unique<CheckCompilable>());
  passes.addPass(createSetTargetPass({std::string(options.target->name)}));
  passes.addPass(createComposeViewsPass());
  passes.addPass(createFactorScalesPass());
  passes.addNestedPass<func::FuncOp>(createShortenMishPass());
  passes.addPass(createCSEPass());
  passes.addNestedPass<func::FuncOp>(createRollStepsPass({options.force}));
  passes.addNestedPass<func::FuncOp>(createStackRecurrencesPass({options.force}));
  buildAlgebraPipeline(passes, options.force,
                       createFuseAttentionPass({options.precision, options.force}));
  passes.addPass(createOutlineConstantsPass());
  passes.addPass(createLocateByKeyPass());
  passes.addPass(createMergePhasesPass());
  passes.addPass(createAlignPoolsPass());
  passes.addPass(createReduceInPiecesPass({options.force}));
  passes.addPass(createSinkBroadcastsPass());
  passes.addPass(createWidenWeightArithmeticPass());
  passes.addPass(createRelaxFunctionsPass());
}

void buildFusionStage(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createLowerContractionsPass({options.precision, options.force}));
  passes.addPass(createCSEPass());
  passes.addPass(createSplitSortsPass());
  passes.addPass(createSplitReductionsPass());
  passes.addPass(createComposeViewsPass());
  passes.addPass(createCSEPass());
  passes.addPass(createHoistPreparePass());
  passes.addNestedPass<func::FuncOp>(createFuseKernelsPass());
  passes.addNestedPass<func::FuncOp>(createMarkLivePass());
}

void buildScheduleStage(OpPassManager &passes) {
  passes.addPass(createScheduleKernelsPass());
  passes.addNestedPass<func::FuncOp>(createPlanMemoryPass());
}

void buildPipeline(OpPassManager &passes, const PipelineOptions &options) {
  buildRewriteStage(passes, options);
  buildFusionStage(passes, options);
  buildScheduleStage(passes);
}

} // namespace rx
