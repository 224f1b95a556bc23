#include "rx/Runtime/Plan.h"

namespace rx {

bool IfStep::operator==(const IfStep &) const = default;
bool LoopStep::operator==(const LoopStep &) const = default;

std::vector<Dimension> Bucket::narrow(std::span<const Dimension> dimensions) const {
  std::vector<Dimension> narrowed(dimensions.begin(), dimensions.end());
  for (auto [index, range] : ranges)
    narrowed[index] = {dimensions[index].name, range.min, range.max};
  return narrowed;
}

std::vector<const Routine *> Plan::routines() const {
  std::vector<const Routine *> all = {&prepare};
  for (const Bucket &bucket : buckets)
    all.push_back(&bucket.main);
  return all;
}

void forEachStep(const Steps &steps, const std::function<void(const Step &)> &visit) {
  for (const Step &step : steps) {
    visit(step);
    if (const auto *branch = std::get_if<IfStep>(&step.action)) {
      forEachStep(branch->whenPositive, visit);
      forEachStep(branch->otherwise, visit);
    } else if (const auto *loop = std::get_if<LoopStep>(&step.action)) {
      forEachStep(loop->body, visit);
    }
  }
}

std::vector<const LaunchStep *> launchesOf(const Routine &routine) {
  std::vector<const LaunchStep *> launches;
  forEachStep(routine.steps, [&](const Step &step) {
    if (const auto *launch = std::get_if<LaunchStep>(&step.action))
      launches.push_back(launch);
  });
  return launches;
}

std::vector<const BufferSlice *> slicesOf(const Routine &routine) {
  std::vector<const BufferSlice *> slices;
  forEachStep(routine.steps, [&](const Step &step) {
    if (const auto *read = std::get_if<ReadSizeStep>(&step.action))
      slices.push_back(&read->source);
    if (const auto *launch = std::get_if<LaunchStep>(&step.action))
      for (const KernelArgument &argument : launch->arguments)
        if (const auto *slice = std::get_if<BufferSlice>(&argument))
          slices.push_back(slice);
  });
  return slices;
}

} // namespace rx
