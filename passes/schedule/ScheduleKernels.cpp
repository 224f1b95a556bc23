#include "../ranges/ShrinkGrid.h"
#include "Schedule.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Spills.h"

namespace rx {
#define GEN_PASS_DEF_SCHEDULEKERNELSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

void scheduleSkeleton(KernelOp kernel, const Target &target, Space &space) {
  switch (kernel.getSkeleton()) {
  case Skeleton::Map:
    return scheduleMap(kernel, target, space);
  case Skeleton::Reduce:
    return scheduleReduce(kernel, target, space);
  case Skeleton::Scan:
    return scheduleScan(kernel, target, space);
  case Skeleton::Contract:
    return scheduleContract(kernel, target, space);
  case Skeleton::Attention:
    return scheduleAttention(kernel, target, space);
  case Skeleton::Recurrence:
    return scheduleRecurrence(kernel, target, space);
  case Skeleton::Indexed:
    return scheduleIndexed(kernel, target, space);
  }
  llvm_unreachable("unknown skeleton");
}

std::vector<Space::Point> pointsOf(KernelOp kernel, const Target &target, Space space) {
  scheduleSkeleton(kernel, target, space);
  return std::move(space.points);
}

std::vector<Candidate> candidatesOf(ArrayRef<Space::Point> points) {
  std::vector<Candidate> candidates;
  for (const Space::Point &point : points)
    candidates.push_back({point.config, point.seconds()});
  return candidates;
}

/// A configured kernel that spills first tries for more room nearby, and then gives up its config.
FailureOr<Schedule> chooseSchedule(KernelOp kernel, const Target &target) {
  FailureOr<Config> config = configOf(kernel);
  if (failed(config))
    return failure();
  std::vector<Space::Point> points;
  if (!config->empty() && spillsOf(kernel) == 0)
    points = pointsOf(kernel, target, Space::whole());
  else if (!config->empty() && spillsOf(kernel) == 1 && kernel.getSkeleton() != Skeleton::Map)
    points = pointsOf(kernel, target, Space::near(*config));
  if (points.empty())
    points = pointsOf(kernel, target, Space::near({}));
  if (points.empty())
    return kernel.emitOpError() << "does not fit the registers and the LDS of " << target.name;
  if (config->empty() || spillsOf(kernel) > 0)
    return points.front().schedule;

  FailureOr<size_t> index = findPoint(kernel, candidatesOf(points));
  if (failed(index))
    return failure();
  setConfig(kernel, points[*index].config);
  return points[*index].schedule;
}

/// Only a spill renews a schedule, and a map has nothing to give up but its config.
bool needsSchedule(KernelOp kernel) {
  if (!kernel.getSchedule())
    return true;
  if (kernel.getSkeleton() == Skeleton::Map)
    return spillsOf(kernel) == 1 && kernel->hasAttr(kConfigAttr);
  return spillsOf(kernel) > 0;
}

/// A kernel that spilled keeps less of its row, or has fewer blocks beside it.
int64_t afterSpills(KernelOp kernel, StringRef parameter, int64_t value) {
  if (parameter == "keep" || parameter == "cell_keep")
    return value >> spillsOf(kernel);
  if (parameter == "residents" && kernel.getSkeleton() == Skeleton::Attention)
    return std::max<int64_t>(value - spillsOf(kernel), 1);
  return value;
}

void apply(const Schedule &schedule, KernelOp kernel) {
  Builder builder(kernel);
  NamedAttrList parameters;
  for (auto [name, value] : schedule.parameters)
    parameters.set(name, builder.getI64IntegerAttr(afterSpills(kernel, name, value)));
  kernel.setScheduleAttr(parameters.getDictionary(kernel.getContext()));
  kernel.setThreads(schedule.threads);
  kernel.setGridAttr(ExtentsAttr::fixed(kernel.getContext(), schedule.blocks));
  if (schedule.places)
    kernel.setPlacesAttr(schedule.places);
  shrinkGrid(kernel, schedule.blocks, schedule.walks);
  // AMD has no such instruction, so results must be able to tell these kernels apart.
  StringRef label = kernel.getLabel(), mark = "_wgmma";
  label.consume_back(mark);
  kernel.setLabel((label + (schedule.usesGroupMatrix ? mark : "")).str());
}

struct ScheduleKernels : impl::ScheduleKernelsPassBase<ScheduleKernels> {
  void runOnOperation() override {
    const Target &target = targetOf(getOperation());
    getOperation()->setAttr(kTargetAttr, StringAttr::get(&getContext(), target.name));
    WalkResult result = getOperation().walk([&](KernelOp kernel) {
      if (!needsSchedule(kernel))
        return WalkResult::advance();
      std::optional<Schedule> schedule = chooseSchedule(kernel, target);
      if (!schedule)
        return WalkResult::interrupt();
      apply(*schedule, kernel);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace

std::vector<Candidate> spaceOf(KernelOp unscheduled, const Target &target) {
  return candidatesOf(pointsOf(unscheduled, target, Space::whole()));
}

double modelledSeconds(KernelOp unscheduled, const Target &target, const Config &config,
                       int64_t residents) {
  std::vector<Space::Point> points = pointsOf(unscheduled, target, Space::near(config));
  return points.empty() ? std::numeric_limits<double>::infinity()
                        : points.front().seconds(std::max<int64_t>(residents, 1));
}

} // namespace rx
