#include "LoadedPackage.h"

#include <algorithm>

namespace rx {
using Space = BufferSlice::Space;

Result<Slab> Slab::allocate(Device &device, std::span<const int64_t> sizes) {
  constexpr int64_t kAlignment = 256;
  std::vector<int64_t> offsets;
  int64_t end = 0;
  for (int64_t bytes : sizes) {
    offsets.push_back((end + kAlignment - 1) / kAlignment * kAlignment);
    if (bytes > INT64_MAX - kAlignment - offsets.back())
      return fail("the package needs more memory than can be addressed; compile the model again");
    if (bytes > 0)
      end = offsets.back() + bytes;
  }
  Slab slab{end > 0 ? RX_TRY(device.allocate(end)) : nullptr};
  for (size_t i = 0; i < sizes.size(); ++i)
    slab.buffers.push_back(
        {sizes[i] > 0 ? static_cast<char *>(slab.memory.get()) + offsets[i] : nullptr, sizes[i]});
  return slab;
}

/// Which of the `count` buffers in `space` the routines name.
static std::vector<bool> usedBy(std::span<const Routine *const> routines, Space space,
                                size_t count) {
  std::vector<bool> used(count);
  for (const Routine *routine : routines)
    for (const BufferSlice *slice : slicesOf(*routine))
      if (slice->space == space)
        used[slice->index] = true;
  return used;
}

static Result<Slab> uploadWeights(Device &device, std::span<const PackageWeight> weights,
                                  const std::vector<bool> &isWanted) {
  std::vector<int64_t> sizes;
  for (size_t i = 0; i < weights.size(); ++i)
    sizes.push_back(isWanted[i] ? weights[i].tensor.type.bytes() : 0);
  Slab slab = RX_TRY(Slab::allocate(device, sizes));
  for (size_t i = 0; i < weights.size(); ++i)
    if (isWanted[i])
      RX_TRY(device.upload(slab.buffers[i].address, weights[i].tensor.data.view));
  return slab;
}

Result<std::shared_ptr<LoadedPackage>> LoadedPackage::create(Package contents,
                                                             std::shared_ptr<Device> owned) {
  auto loaded = std::make_shared<LoadedPackage>();
  Device &device = *(loaded->device = std::move(owned));
  const Package &package = loaded->package = std::move(contents);
  loaded->program = RX_TRY(package.programFor(device.target()));
  const Plan &plan = loaded->program->plan;
  loaded->inputDimensions = package.inputDimensions();
  for (const Bucket &bucket : plan.buckets)
    loaded->buckets.emplace_back(package, bucket);
  std::vector<const Routine *> routines = plan.routines();
  loaded->mayFault = usedBy(routines, Space::FaultFlag, 1)[0];
  loaded->countsRuns = usedBy(routines, Space::RunNumber, 1)[0];

  RX_TRY(device.activate());
  loaded->functions = RX_TRY(device.loadKernels(*loaded->program));
  loaded->weights = RX_TRY(
      uploadWeights(device, package.weights,
                    usedBy(std::span(routines).subspan(1), Space::Weight, package.weights.size())));
  loaded->prepared = RX_TRY(Slab::allocate(device, plan.preparedBytes));
  loaded->copyWeightsToPrepareAgain();
  return loaded;
}

Result<const LoadedBucket *> LoadedPackage::bucketFor(std::span<const int64_t> dimensions) const {
  for (int64_t index : inputDimensions)
    RX_TRY(package.dimensions[index].admit(dimensions[index]));
  for (const auto *ports : {&package.inputs, &package.outputs})
    for (const Port &port : *ports)
      if (port.cache && port.shape[port.cache->axis].evaluate(dimensions) > port.cache->capacity)
        return fail("'", port.name, "' would be ", port.typeAt(dimensions),
                    ", but its buffer holds ", port.cache->capacity, " along axis ",
                    port.cache->axis, "; compile the model for a larger range");
  auto chosen = std::ranges::find_if(buckets, [&](const LoadedBucket &bucket) {
    return std::ranges::all_of(inputDimensions, [&](int64_t index) {
      return dimensions[index] >= bucket.dimensions[index].min &&
             dimensions[index] <= bucket.dimensions[index].max;
    });
  });
  if (chosen == buckets.end())
    return fail("the package has no plan for these sizes; compile the model again");
  for (const auto &[condition, complaint] : chosen->plan->requirements)
    if (condition.evaluate(dimensions) <= 0)
      return fail(complaint);
  return &*chosen;
}

bool LoadedPackage::dependsOnData(const Port &port) const {
  return !std::ranges::all_of(
      port.shape, [&](const SizeExpr &extent) { return extent.usesOnly(inputDimensions); });
}

HostType LoadedPackage::roomFor(const Port &port, const LoadedBucket &bucket,
                                std::span<const int64_t> dimensions) const {
  return dependsOnData(port) ? port.largestType(bucket.dimensions) : port.typeAt(dimensions);
}

std::vector<bool> LoadedPackage::weightsThatPrepareReads() const {
  return usedBy(std::array{&program->plan.prepare}, Space::Weight, package.weights.size());
}

void LoadedPackage::copyWeightsToPrepareAgain() {
  std::vector<bool> isRead = weightsThatPrepareReads();
  for (size_t i = 0; i < isRead.size(); ++i)
    preparesAgain |= isRead[i] && package.weights[i].replaceable;
  for (size_t i = 0; i < isRead.size(); ++i)
    if (Bytes &data = package.weights[i].tensor.data;
        preparesAgain && isRead[i] && !weights.buffers[i].address)
      data = Bytes::own(std::string(data.view));
}

Result<> LoadedPackage::replaceWeights(const NamedTensors &tensors) {
  isPrepared = false;
  for (size_t i = 0; i < package.weights.size(); ++i) {
    PackageWeight &weight = package.weights[i];
    auto given = tensors.find(weight.name);
    if (!weight.replaceable || given == tensors.end())
      continue;
    weight.tensor = given->second;
    if (void *resident = weights.buffers[i].address)
      RX_TRY(device->upload(resident, weight.tensor.data.view));
  }
  isPrepared = !preparesAgain;
  return {};
}

Result<Slab> LoadedPackage::weightsToPrepare() const {
  std::vector<bool> isMissing = weightsThatPrepareReads();
  for (size_t i = 0; i < isMissing.size(); ++i)
    isMissing[i] = isMissing[i] && !weights.buffers[i].address;
  Slab slab = RX_TRY(uploadWeights(*device, package.weights, isMissing));
  for (size_t i = 0; i < isMissing.size(); ++i)
    if (!isMissing[i])
      slab.buffers[i] = weights.buffers[i];
  return slab;
}

} // namespace rx
