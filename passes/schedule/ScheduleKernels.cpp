#include "Schedule.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Spills.h"

namespace rx {
#define GEN_PASS_DEF_SCHEDULEKERNELSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

Schedule scheduleSkeleton(KernelOp kernel, const Target &target) {
  switch (kernel.getSkeleton()) {
  case Skeleton::Map:
    return scheduleMap(kernel, target);
  case Skeleton::Reduce:
    return scheduleReduce(kernel, target);
  case Skeleton::Scan:
    return scheduleScan(kernel, target);
  case Skeleton::Contract:
    return scheduleContract(kernel, target);
  case Skeleton::Attention:
    return scheduleAttention(kernel, target);
  case Skeleton::Recurrence:
    return scheduleRecurrence(kernel, target);
  case Skeleton::Indexed:
    return scheduleIndexed(kernel, target);
  }
  llvm_unreachable("unknown skeleton");
}

/// A kernel that spilled keeps less of its row, or has fewer blocks beside it.
int64_t afterSpills(KernelOp kernel, StringRef parameter, int64_t value) {
  if (parameter == "keep" || parameter == "cell_keep")
    return value >> spillsOf(kernel);
  if (parameter == "residents" && kernel.getSkeleton() == Skeleton::Attention)
    return std::max<int64_t>(value - spillsOf(kernel), 1);
  return value;
}

struct ScheduleKernels : impl::ScheduleKernelsPassBase<ScheduleKernels> {
  void runOnOperation() override {
    const Target &target = targetOf(getOperation());
    Builder builder(&getContext());
    getOperation()->setAttr(kTargetAttr, builder.getStringAttr(target.name));
    getOperation().walk([&](KernelOp kernel) {
      // Only a spill renews a schedule. A map's has nothing to give up, and has changed its places.
      if (kernel.getSchedule() && (spillsOf(kernel) == 0 || kernel.getSkeleton() == Skeleton::Map))
        return;
      Schedule schedule = scheduleSkeleton(kernel, target);
      if (schedule.threads == 0) {
        kernel.emitOpError() << "does not fit the registers and the LDS of " << target.name;
        return signalPassFailure();
      }
      NamedAttrList parameters;
      for (auto [name, value] : schedule.parameters)
        parameters.set(name, builder.getI64IntegerAttr(afterSpills(kernel, name, value)));
      kernel.setScheduleAttr(parameters.getDictionary(&getContext()));
      kernel.setThreads(schedule.threads);
      kernel.setGridAttr(ExtentsAttr::fixed(&getContext(), schedule.blocks));
    });
  }
};

} // namespace
} // namespace rx
