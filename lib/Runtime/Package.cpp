#include "rx/Runtime/Package.h"

#include <algorithm>
#include <set>
#include <utility>

namespace rx {

HostType Port::typeAt(std::span<const int64_t> dimensions) const {
  HostType type{element, {}};
  for (const SizeExpr &extent : shape)
    type.shape.push_back(extent.evaluate(dimensions));
  return type;
}

HostType Port::largestType(std::span<const Dimension> dimensions) const {
  HostType type{element, {}};
  for (const SizeExpr &extent : shape)
    type.shape.push_back(extent.rangeOver(dimensions)->max);
  return type;
}

HostType Port::inBuffer(HostType type) const {
  if (cache)
    type.shape[cache->axis] = cache->capacity;
  return type;
}

std::vector<int64_t> Package::inputDimensions() const {
  std::set<int64_t> indices;
  for (const Port &port : inputs)
    for (const SizeExpr &extent : port.shape)
      if (std::optional<int64_t> index = extent.asDimension())
        indices.insert(*index);
  return {indices.begin(), indices.end()};
}

Result<const Program *> Package::programFor(std::string_view target) const {
  auto found = std::ranges::find(programs, target, &Program::target);
  if (found == programs.end())
    return fail("the package has no code for ", target, ", only for ",
                listOf(programs, &Program::target), "; compile the model with --target ", target);
  return &*found;
}

namespace {

constexpr int64_t kMostThreads = 1024;

Result<> checkIndex(int64_t index, size_t count, const char *what) {
  if (index < 0 || std::cmp_greater_equal(index, count))
    return fail("it uses ", what, " ", index, ", which does not exist");
  return {};
}

/// Checks one routine. Whether a slice fits its buffer depends on the dimensions' values, so the
/// session checks that as it runs.
struct RoutineChecker {
  const Package &package;
  const Program &program;
  std::span<const Dimension> dimensions;
  bool isPrepare;

  Result<> check(const SizeExpr &size) const {
    RX_TRY(size.rangeOver(dimensions));
    return {};
  }

  size_t countOf(BufferSlice::Space space) const {
    switch (space) {
    case BufferSlice::Space::Input:
      return isPrepare ? 0 : package.inputs.size();
    case BufferSlice::Space::Output:
      return isPrepare ? 0 : package.outputs.size();
    case BufferSlice::Space::Weight:
      return package.weights.size();
    case BufferSlice::Space::Prepared:
      return program.plan.preparedBytes.size();
    case BufferSlice::Space::Exchange:
      return program.plan.exchangeBytes.size();
    case BufferSlice::Space::Arena:
    case BufferSlice::Space::FaultFlag:
    case BufferSlice::Space::RunNumber:
      return 1;
    }
    return 0;
  }

  Result<> check(const BufferSlice &slice) const {
    RX_TRY(checkIndex(slice.index, countOf(slice.space), "buffer"));
    RX_TRY(check(slice.offset));
    return check(slice.bytes);
  }

  Result<> check(const LaunchStep &launch) const {
    RX_TRY(checkIndex(launch.kernel, program.kernels.size(), "kernel"));
    for (const KernelArgument &argument : launch.arguments)
      RX_TRY(std::visit([this](const auto &value) { return check(value); }, argument));
    return check(launch.grid);
  }

  Result<> check(const IfStep &branch) const { return check(branch.condition); }

  /// A run that changed an input's size would reach past the caller's buffer.
  Result<> checkAssigned(int64_t dimension) const {
    if (std::ranges::count(package.inputDimensions(), dimension) > 0)
      return fail("a run changes the size of an input");
    return checkIndex(dimension, package.dimensions.size(), "dimension");
  }

  Result<> check(const LoopStep &loop) const {
    RX_TRY(checkAssigned(loop.counter));
    return check(loop.trips);
  }

  Result<> check(const ReadSizeStep &read) const {
    RX_TRY(checkAssigned(read.dimension));
    if (read.source.bytes != SizeExpr(sizeof(int64_t)))
      return fail("it reads back a size that is not 8 bytes");
    return check(read.source);
  }

  Result<> check(const Routine &routine) const {
    RX_TRY(check(routine.arenaBytes));
    return check(routine.steps);
  }

  Result<> check(const Steps &steps) const {
    Result<> verdict;
    forEachStep(steps, [&](const Step &step) {
      if (verdict)
        verdict = std::visit([this](const auto &action) { return check(action); }, step.action);
    });
    return verdict;
  }
};

Result<> checkPort(const Port &port, std::span<const Dimension> dimensions) {
  for (const SizeExpr &extent : port.shape)
    if (RX_TRY(extent.rangeOver(dimensions)).min < 0)
      return fail("'", port.name, "' may have a negative extent");
  if (!port.largestType(dimensions).isValid())
    return fail("'", port.name, "' is too large");
  if (port.sampleMin > port.sampleMax)
    return fail("'", port.name, "' has an empty range of values");
  return {};
}

Result<> checkBucket(const Package &package, const Program &program, const Bucket &bucket) {
  for (auto [index, range] : bucket.ranges) {
    RX_TRY(checkIndex(index, package.dimensions.size(), "dimension"));
    const Dimension &whole = package.dimensions[index];
    if (range.min < whole.min || range.min > range.max || range.max > whole.max)
      return fail("a bucket is no part of the range of '", whole.name, "'");
  }
  std::vector<Dimension> dimensions = bucket.narrow(package.dimensions);
  RoutineChecker checker{package, program, dimensions, /*isPrepare=*/false};
  for (const Requirement &requirement : bucket.requirements) {
    RX_TRY(checker.check(requirement.condition));
    if (!requirement.condition.usesOnly(package.inputDimensions()))
      return fail("it requires something of a size that no input gives");
  }
  RX_TRY(checker.check(bucket.setup));
  Routine setup{bucket.setup};
  for (const BufferSlice *slice : slicesOf(setup))
    if (slice->space != BufferSlice::Space::Arena)
      return fail("it puts sizes outside the arena");
  return checker.check(bucket.main);
}

/// Each cache among `ports` must have a partner among `others` that agrees with it.
Result<> checkCaches(const Package &package, std::span<const Port> ports,
                     std::span<const Port> others) {
  for (const Port &port : ports) {
    if (!port.cache)
      continue;
    auto [axis, capacity, partner] = *port.cache;
    RX_TRY(checkIndex(axis, port.shape.size(), "axis"));
    RX_TRY(checkIndex(partner, others.size(), "port"));
    const Port &other = others[partner];
    std::vector<SizeExpr> shape = other.shape;
    if (shape.size() == port.shape.size())
      shape[axis] = port.shape[axis];
    if (other.cache != CachePlace{axis, capacity, &port - ports.data()} || shape != port.shape ||
        other.element != port.element || port.element.isPacked() ||
        !port.shape[axis].usesOnly(package.inputDimensions()) ||
        !port.inBuffer(port.largestType(package.dimensions)).isValid())
      return fail("'", port.name, "' cannot share a buffer with '", other.name, "'");
  }
  return {};
}

Result<> checkProgram(const Package &package, const Program &program) {
  for (const KernelInfo &kernel : program.kernels) {
    RX_TRY(checkIndex(kernel.codeObject, program.codeObjects.size(), "code object"));
    if (kernel.threads < 1 || kernel.threads > kMostThreads ||
        !std::in_range<uint32_t>(kernel.dynamicLdsBytes) ||
        !std::in_range<uint32_t>(kernel.ldsBytes))
      return fail("kernel ", kernel.name, " has an impossible block");
  }
  // Far enough from overflowing that buffers can be added up and aligned.
  int64_t room = int64_t{1} << 62;
  for (const auto *sizes : {&program.plan.preparedBytes, &program.plan.exchangeBytes})
    for (int64_t bytes : *sizes)
      if (bytes < 0 || (room -= bytes) < 0)
        return fail("a buffer has an impossible size");
  if (program.plan.buckets.empty())
    return fail("its plan has nothing to run");
  for (const Bucket &bucket : program.plan.buckets)
    RX_TRY(checkBucket(package, program, bucket));
  return RoutineChecker{package, program, package.dimensions, /*isPrepare=*/true}.check(
      program.plan.prepare);
}

} // namespace

Result<> validatePackage(const Package &package) {
  for (const Dimension &dimension : package.dimensions)
    if (dimension.min > dimension.max)
      return fail("dimension '", dimension.name, "' has an empty range");
  for (const auto *ports : {&package.inputs, &package.outputs})
    for (const Port &port : *ports)
      RX_TRY(checkPort(port, package.dimensions));
  std::vector<int64_t> given = package.inputDimensions();
  for (const Port &port : package.inputs)
    if (!std::ranges::all_of(port.shape, [&](auto &extent) { return extent.usesOnly(given); }))
      return fail("the shape of '", port.name, "' follows a size that no input gives");
  RX_TRY(checkCaches(package, package.inputs, package.outputs));
  RX_TRY(checkCaches(package, package.outputs, package.inputs));
  for (const auto &[name, tensor, replaceable] : package.weights)
    if (!tensor.type.isValid() || std::cmp_not_equal(tensor.type.bytes(), tensor.data.view.size()))
      return fail("weight '", name, "' does not have the size of its type");
  if (package.programs.empty())
    return fail("it has no code");
  for (const Program &program : package.programs)
    RX_TRY(checkProgram(package, program));
  return {};
}

} // namespace rx
