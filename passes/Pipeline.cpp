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

} // namespace

void buildPipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createSetTargetPass({std::string(options.target->name)}));
  buildAlgebraPipeline(passes, options.force);
  passes.addPass(createOutlineConstantsPass());
  passes.addPass(createMergePhasesPass());
  passes.addPass(createSinkBroadcastsPass());
  passes.addPass(createWidenWeightArithmeticPass());
  passes.addPass(createLowerContractionsPass({options.precision, options.force}));
  passes.addPass(createCSEPass());
  passes.addPass(createSplitReductionsPass());
  passes.addPass(createComposeViewsPass());
  passes.addPass(createCSEPass());
  passes.addPass(createHoistPreparePass());
  passes.addNestedPass<func::FuncOp>(createFuseKernelsPass());
  passes.addPass(createScheduleKernelsPass());
  passes.addNestedPass<func::FuncOp>(createPlanMemoryPass());
}

} // namespace rx
