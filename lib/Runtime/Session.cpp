#include "rx/Runtime/Session.h"

#include "LoadedPackage.h"
#include "rx/Runtime/Inputs.h"

#include <algorithm>

namespace rx {
using Space = BufferSlice::Space;

/// Callers that rotate among more sets of buffers than this get plain launches.
constexpr size_t kMostGraphs = 32;

/// The kernels that can raise the fault flag, which they share.
static std::string describeFaulting(const Plan &plan, const Bucket &bucket) {
  constexpr size_t kMostNames = 8;
  auto isFlag = [](const KernelArgument &argument) {
    const auto *slice = std::get_if<BufferSlice>(&argument);
    return slice && slice->space == Space::FaultFlag;
  };
  std::vector<std::string> names;
  for (const Routine *routine : {&bucket.main, &plan.prepare})
    for (const LaunchStep *launch : launchesOf(*routine))
      if (std::ranges::any_of(launch->arguments, isFlag))
        for (const std::string &node : launch->facts.nodes)
          if (names.size() <= kMostNames && std::ranges::count(names, node) == 0)
            names.push_back(node);
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.emplace_back("...");
  }
  return toText("one of these nodes: ", listOf(names, std::identity()));
}

/// The GPU time of what `enqueue` puts on the default stream; 0 on the emulator.
static Result<double> timeOf(Device &device, const std::function<Result<>()> &enqueue) {
  if (!device.isGpu())
    return enqueue().map([] { return 0.0; });
  DeviceHandle start = RX_TRY(device.createEvent());
  DeviceHandle end = RX_TRY(device.createEvent());
  RX_TRY(device.record(start, nullptr));
  RX_TRY(enqueue());
  RX_TRY(device.record(end, nullptr));
  return device.microsecondsBetween(start, end);
}

/// Only inputs may overlap. An input that grows in place counts as its output.
static Result<> requireApart(const Package &package, Executor &executor) {
  struct Extent {
    int64_t start, end;
    const Port *port;
    bool isOutput;
  };
  thread_local std::vector<Extent> extents;
  extents.clear();
  for (bool isOutput : {false, true}) {
    const Port *port = (isOutput ? package.outputs : package.inputs).data();
    for (auto [address, bytes] : executor.buffersIn(isOutput ? Space::Output : Space::Input)) {
      auto start = reinterpret_cast<int64_t>(address);
      if (bytes > 0 && (isOutput || !port->cache))
        extents.push_back({start, start + bytes, port, isOutput});
      ++port;
    }
  }
  std::ranges::sort(extents, {}, [](const Extent &e) { return std::pair(e.start, e.isOutput); });
  // Once an output overlaps nothing before it, it reaches the furthest.
  const Extent *furthest = nullptr;
  for (const Extent &extent : extents) {
    if (furthest && extent.start < furthest->end && (extent.isOutput || furthest->isOutput))
      return fail("'", extent.port->name, "' overlaps '", furthest->port->name,
                  "'; give each output memory of its own");
    if (!furthest || extent.end > furthest->end)
      furthest = &extent;
  }
  return {};
}

Session::Session(std::shared_ptr<LoadedPackage> shared)
    : loaded(std::move(shared)),
      executor(std::make_unique<Executor>(device(), package(), program(), loaded->functions)),
      current(&loaded->buckets.front()) {
  executor->resetDimensions(current->dimensions);
  executor->buffersIn(Space::Weight) = loaded->weights.buffers;
  executor->buffersIn(Space::Prepared) = loaded->prepared.buffers;
}

Session::~Session() {
  // Queued runs still use the memory and the graphs.
  if (device().activate())
    (void)device().waitForAllStreams();
}

const Package &Session::package() const { return loaded->package; }
const Program &Session::program() const { return *loaded->program; }
Device &Session::device() { return *loaded->device; }
double Session::prepareMicroseconds() const { return loaded->prepareMicroseconds; }
const Bucket &Session::bucket() const { return *current->plan; }
std::span<const int64_t> Session::dimensions() const { return executor->dimensions(); }

Result<std::unique_ptr<Session>> Session::create(Package package, std::shared_ptr<Device> device) {
  std::unique_ptr<Session> session =
      RX_TRY(share(RX_TRY(LoadedPackage::create(std::move(package), std::move(device))), nullptr));
  RX_TRY(session->prepare());
  RX_TRY(session->growArena(session->current->arenaBytes));
  return session;
}

Result<std::unique_ptr<Session>> Session::share(std::shared_ptr<LoadedPackage> loaded,
                                                Stream stream) {
  std::unique_ptr<Session> session(new Session(std::move(loaded)));
  auto allocateZeros = [&](Space space, std::span<const int64_t> sizes) -> Result<DeviceHandle> {
    Slab slab = RX_TRY(Slab::allocate(session->device(), sizes));
    session->executor->buffersIn(space) = slab.buffers;
    RX_TRY(session->clear(space, stream));
    return slab.memory;
  };
  RX_TRY(session->device().activate());
  if (session->loaded->mayFault)
    session->faultFlag = RX_TRY(allocateZeros(Space::FaultFlag, {&kFaultFlagBytes, 1}));
  session->exchanges =
      RX_TRY(allocateZeros(Space::Exchange, session->program().plan.exchangeBytes));
  if (session->loaded->countsRuns) {
    constexpr uint64_t kRunsPerSession = uint64_t{1} << 40;
    uint64_t start = session->loaded->unusedRunNumber.fetch_add(kRunsPerSession);
    session->runNumber = RX_TRY(session->device().allocate(sizeof start));
    session->executor->buffersIn(Space::RunNumber) = {{session->runNumber.get(), sizeof start}};
    RX_TRY(session->device().upload(session->runNumber.get(),
                                    {reinterpret_cast<char *>(&start), sizeof start}, stream));
  }
  return session;
}

Result<> Session::growArena(int64_t bytes) {
  if (arena && bytes <= arenaBytes)
    return {};
  RX_TRY(device().activate());
  if (arena)
    RX_TRY(device().waitForAllStreams());
  graphs.clear();
  isSetUp = hasUnreadSizes = false;
  if (mayBeCaptured)
    outgrownArenas.push_back(arena);
  arena.reset();
  arena = RX_TRY(device().allocate(bytes));
  executor->buffersIn(Space::Arena) = {{arena.get(), bytes}};
  arenaBytes = bytes;
  return {};
}

Result<> Session::prepare() {
  const Routine &routine = program().plan.prepare;
  hasUnreadSizes = false;
  if (!routine.steps.empty()) {
    Slab weights = RX_TRY(loaded->weightsToPrepare());
    int64_t bytes = std::max<int64_t>(routine.arenaBytes.rangeOver(package().dimensions)->max, 0);
    DeviceHandle scratch = RX_TRY(device().allocate(bytes));
    Executor preparer = *executor;
    preparer.buffersIn(Space::Weight) = weights.buffers;
    preparer.buffersIn(Space::Arena) = {{scratch.get(), bytes}};
    loaded->prepareMicroseconds =
        RX_TRY(timeOf(device(), [&] { return preparer.run(routine.steps, nullptr); }));
    RX_TRY(wait(nullptr));
  }
  loaded->isPrepared = true;
  return {};
}

Result<> Session::replaceWeights(const NamedTensors &tensors) {
  RX_TRY(device().activate());
  RX_TRY(device().waitForAllStreams());
  RX_TRY(loaded->replaceWeights(tensors));
  return loaded->isPrepared ? Result<>() : prepare();
}

Result<> Session::adaptTo(const NamedTensors &inputs) {
  std::vector<int64_t> dimensions = RX_TRY(checkInputs(package(), inputs));
  if (inputs.size() > package().inputs.size())
    RX_TRY(replaceWeights(inputs));
  return resize(dimensions);
}

Result<> Session::resize(std::span<const int64_t> dimensions) {
  const LoadedBucket *chosen = RX_TRY(loaded->bucketFor(dimensions));
  RX_TRY(growArena(chosen->arenaBytes));
  if (chosen == current && std::ranges::all_of(loaded->inputDimensions, [&](int64_t index) {
        return dimensions[index] == executor->dimensions()[index];
      }))
    return {};
  current = chosen;
  isSetUp = hasUnreadSizes = false;
  executor->resetDimensions(current->dimensions);
  for (int64_t index : loaded->inputDimensions)
    RX_TRY(executor->setDimension(index, dimensions[index]));
  return {};
}

HostType Session::outputRoom(size_t index) const {
  const Port &port = package().outputs[index];
  return port.inBuffer(loaded->roomFor(port, *current, dimensions()));
}

Result<> Session::bindPorts(Space space, std::span<const Port> ports,
                            std::span<const void *const> pointers) {
  if (pointers.size() != ports.size())
    return fail("a run was given ", pointers.size(), " buffers for ", ports.size(), " tensors (",
                listOf(ports, &Port::name), ")");
  std::vector<Executor::Buffer> &buffers = executor->buffersIn(space);
  buffers.resize(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port &port = ports[i];
    int64_t bytes = port.inBuffer(loaded->roomFor(port, *current, dimensions())).bytes();
    auto address = reinterpret_cast<uintptr_t>(pointers[i]);
    if (bytes > 0 && (address == 0 || address % kBufferAlignment != 0))
      return fail("the buffer of '", port.name, "' is null or not aligned to ", kBufferAlignment,
                  " bytes; copy the tensor to an allocation of its own");
    if (space == Space::Output && port.cache &&
        pointers[i] != executor->buffersIn(Space::Input)[port.cache->partner].address)
      return fail("'", port.name, "' extends '", package().inputs[port.cache->partner].name,
                  "' in place; give both the same buffer");
    buffers[i] = {const_cast<void *>(pointers[i]), bytes};
  }
  return {};
}

Result<> Session::run(Stream stream, std::span<const void *const> inputs,
                      std::span<void *const> outputs, const Observer &afterLaunch) {
  if (!loaded->isPrepared)
    return fail("the weights last given could not be prepared; give others");
  RX_TRY(bindPorts(Space::Input, package().inputs, inputs));
  RX_TRY(bindPorts(Space::Output, package().outputs, outputs));
  RX_TRY(requireApart(package(), *executor));
  RX_TRY(device().activate());
  // A resize that ran out of memory left no arena.
  RX_TRY(growArena(current->arenaBytes));
  Result<> queued = enqueue(stream, afterLaunch);
  hasUnreadSizes = queued.has_value();
  // A fault may be why it stopped, and must not be blamed on the next run.
  if (!queued && faultFlag)
    RX_TRY(wait(stream));
  return queued;
}

Result<> Session::enqueue(Stream stream, const Observer &afterLaunch) {
  bool isCapturing = device().isCapturing(stream);
  mayBeCaptured |= isCapturing;
  if (!isSetUp || mayBeCaptured)
    RX_TRY(executor->run(bucket().setup, stream));
  isSetUp = true;
  return current->suitsGraph && !afterLaunch && device().isGpu() && !isCapturing
             ? replayOrRun(stream)
             : executor->run(current->queuedSteps, stream, afterLaunch);
}

Result<> Session::replayOrRun(Stream stream) {
  graphKey = {current - loaded->buckets.data()};
  for (const SizeExpr &size : current->launchSizes)
    graphKey.push_back(size.evaluate(executor->dimensions()));
  for (Space space : {Space::Input, Space::Output})
    for (const Executor::Buffer &buffer : executor->buffersIn(space))
      graphKey.push_back(reinterpret_cast<int64_t>(buffer.address));

  if (auto found = graphs.find(graphKey); found != graphs.end()) {
    if (!found->second)
      found->second = RX_TRY(device().buildGraph(RX_TRY(executor->trace(current->queuedSteps))));
    return device().replay(found->second, stream);
  }

  // Building a graph costs far more than a run's launches, so it waits for a second use.
  if (graphs.size() == kMostGraphs) {
    if (std::ranges::any_of(graphs, [](const auto &entry) { return entry.second != nullptr; }))
      RX_TRY(device().wait(stream));
    graphs.clear();
  }
  graphs[graphKey] = nullptr;
  return executor->run(current->queuedSteps, stream);
}

Result<> Session::clear(Space space, Stream stream) {
  for (const Executor::Buffer &buffer : executor->buffersIn(space))
    RX_TRY(device().upload(buffer.address, std::string(buffer.bytes, 0), stream));
  return {};
}

Result<> Session::wait(Stream stream) {
  RX_TRY(device().activate());
  RX_TRY(device().wait(stream));
  Result<> sizes = std::exchange(hasUnreadSizes, false) ? executor->run(current->finalReads, stream)
                                                        : Result<>();
  Result<> faults = checkFaults(stream);
  // A size past its bound raises the flag too, but says more.
  return sizes ? faults : sizes;
}

Result<> Session::checkFaults(Stream stream) {
  struct {
    uint64_t badIndex, stalled;
  } flags = {};
  static_assert(sizeof flags == kFaultFlagBytes);
  if (faultFlag)
    RX_TRY(device().download({reinterpret_cast<char *>(&flags), sizeof flags}, faultFlag.get(),
                             stream));
  if (!flags.badIndex && !flags.stalled)
    return {};
  RX_TRY(clear(Space::FaultFlag, stream));
  if (flags.stalled)
    return fail("a kernel's blocks waited too long for one another; give the run a GPU, or a part "
                "of one, with 32 free processors");
  return fail("an index is out of range in ", describeFaulting(program().plan, bucket()),
              "; check the inputs that hold indices, and any size that depends on data");
}

HostType Session::outputType(size_t index) const {
  return package().outputs[index].typeAt(dimensions());
}

} // namespace rx
