#include "LoadedBucket.h"

#include <algorithm>
#include <cmath>

namespace rx {

/// A graph holds every trip of a loop, so this limits what loops add to one.
constexpr size_t kMostRepeatedLaunches = 8192;

static bool isRead(const Step &step) { return std::holds_alternative<ReadSizeStep>(step.action); }

/// The most launches that `steps` make. Infinite if they wait to read a size back.
static double mostLaunchesOf(std::span<const Step> steps, std::span<const Dimension> dimensions) {
  double total = 0;
  for (const Step &step : steps) {
    if (const auto *branch = std::get_if<IfStep>(&step.action))
      total += std::max(mostLaunchesOf(branch->whenPositive, dimensions),
                        mostLaunchesOf(branch->otherwise, dimensions));
    else if (const auto *loop = std::get_if<LoopStep>(&step.action))
      total += static_cast<double>(std::max<int64_t>(loop->trips.rangeOver(dimensions)->max, 1)) *
               mostLaunchesOf(loop->body, dimensions);
    else
      total += isRead(step) ? INFINITY : 1;
  }
  return total;
}

static std::vector<SizeExpr> launchSizesOf(const Steps &steps, std::span<const int64_t> given) {
  std::vector<SizeExpr> sizes;
  auto addOnce = [&](const SizeExpr &size) {
    if (std::ranges::find(sizes, size) == sizes.end())
      sizes.push_back(size);
  };
  auto add = [&](const SizeExpr &size) {
    // One that follows a loop's counter has many values in a run, but its dimensions decide them.
    bool isSteady = size.usesOnly(given);
    for (int64_t dimension : given)
      if (size.uses(dimension))
        addOnce(isSteady ? size : SizeExpr::dimension(dimension));
  };
  forEachStep(steps, [&](const Step &step) {
    if (const auto *branch = std::get_if<IfStep>(&step.action)) {
      add(branch->condition);
    } else if (const auto *loop = std::get_if<LoopStep>(&step.action)) {
      add(loop->trips);
    } else if (const auto *launch = std::get_if<LaunchStep>(&step.action)) {
      add(launch->grid);
      for (const KernelArgument &argument : launch->arguments) {
        const auto *slice = std::get_if<BufferSlice>(&argument);
        add(slice ? slice->offset : std::get<SizeExpr>(argument));
      }
    }
  });
  return sizes;
}

LoadedBucket::LoadedBucket(const Package &package, const Bucket &bucket)
    : plan(&bucket), dimensions(bucket.narrow(package.dimensions)),
      arenaBytes(std::max<int64_t>(bucket.main.arenaBytes.rangeOver(dimensions)->max, 0)),
      launchSizes(launchSizesOf(bucket.main.steps, package.inputDimensions())) {
  const Steps &steps = bucket.main.steps;
  auto firstFinalRead = std::find_if_not(steps.rbegin(), steps.rend(), isRead).base();
  queuedSteps = {steps.begin(), firstFinalRead};
  finalReads = {firstFinalRead, steps.end()};
  double launches = mostLaunchesOf(queuedSteps, dimensions);
  readsSizes = !finalReads.empty() || std::isinf(launches);
  suitsGraph = launches > 1 && launches <= static_cast<double>(launchesOf(bucket.main).size() +
                                                               kMostRepeatedLaunches);
}

} // namespace rx
