#include "rx/Runtime/Session.h"

#include "Executor.h"
#include "LoadedBucket.h"
#include "rx/Runtime/Inputs.h"

#include <algorithm>

namespace rx {
using Space = BufferSlice::Space;

/// Callers that rotate among more sets of buffers than this get plain launches.
constexpr size_t kMostGraphs = 32;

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
        names.insert(names.end(), launch->facts.nodes.begin(), launch->facts.nodes.end());
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.emplace_back("...");
  }
  return toText("one of these nodes: ", listOf(names, std::identity()));
}

Session::Session(Package package, std::shared_ptr<Device> device)
    : contents(std::move(package)), ownedDevice(std::move(device)) {}

Session::~Session() {
  // Queued runs still use the memory and the graphs.
  if (device().activate())
    (void)device().waitForAllStreams();
}

Result<std::unique_ptr<Session>> Session::create(Package package, std::shared_ptr<Device> device) {
  std::unique_ptr<Session> session(new Session(std::move(package), std::move(device)));
  RX_TRY(session->load());
  return session;
}

Result<> Session::load() {
  targetProgram = RX_TRY(contents.programFor(device().target()));
  const Plan &plan = program().plan;
  RX_TRY(device().activate());
  executor = std::make_unique<Executor>(device(), contents, program(),
                                        RX_TRY(device().loadKernels(program())));
  inputDimensions = contents.inputDimensions();
  for (const Bucket &bucket : plan.buckets)
    buckets.emplace_back(contents, bucket);
  current = &buckets.front();
  executor->resetDimensions(current->dimensions);
  mayFault = usedBy(plan.routines(), Space::FaultFlag, 1)[0];
  if (mayFault)
    faultFlag = RX_TRY(allocateBuffer(Space::FaultFlag, 0, kFaultFlagBytes));
  for (int64_t bytes : plan.exchangeBytes)
    exchanges.push_back(RX_TRY(allocateBuffer(Space::Exchange, exchanges.size(), bytes)));
  RX_TRY(clear(Space::FaultFlag));
  RX_TRY(clear(Space::Exchange));
  for (int64_t bytes : plan.preparedBytes)
    prepared.push_back(RX_TRY(allocateBuffer(Space::Prepared, prepared.size(), bytes)));
  weights.resize(contents.weights.size());
  return prepare();
}

Result<DeviceHandle> Session::allocateBuffer(Space space, size_t index, int64_t bytes) {
  DeviceHandle memory = RX_TRY(device().allocate(bytes));
  std::vector<Executor::Buffer> &buffers = executor->buffersIn(space);
  buffers.resize(std::max(buffers.size(), index + 1));
  buffers[index] = {memory.get(), bytes};
  return memory;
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
  arena = RX_TRY(allocateBuffer(Space::Arena, 0, bytes));
  arenaBytes = bytes;
  return {};
}

Result<> Session::prepare() {
  isPrepared = hasUnreadSizes = false;
  graphs.clear();
  arena.reset();

  const Plan &plan = program().plan;
  std::vector<const Routine *> routines = plan.routines();
  std::vector<bool> neededNow = usedBy(routines, Space::Weight, weights.size());
  std::vector<bool> neededLater =
      usedBy(std::span(routines).subspan(1), Space::Weight, weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    if (!weights[i] && neededNow[i]) {
      const HostTensor &weight = contents.weights[i].tensor;
      DeviceHandle memory = RX_TRY(allocateBuffer(Space::Weight, i, weight.type.bytes()));
      RX_TRY(device().upload(memory.get(), weight.data.view));
      weights[i] = memory;
    }
  if (!plan.prepare.steps.empty())
    RX_TRY(runPrepareRoutine());
  for (size_t i = 0; i < weights.size(); ++i)
    if (!neededLater[i])
      weights[i].reset();

  isPrepared = true;
  return growArena(current->arenaBytes);
}

Result<> Session::runPrepareRoutine() {
  const Routine &routine = program().plan.prepare;
  int64_t bytes = RX_TRY(routine.arenaBytes.rangeOver(contents.dimensions)).max;
  DeviceHandle scratch = RX_TRY(allocateBuffer(Space::Arena, 0, std::max<int64_t>(bytes, 0)));
  auto enqueue = [&] { return executor->run(routine.steps, nullptr); };
  if (device().canTime()) {
    DeviceHandle start = RX_TRY(device().createEvent());
    DeviceHandle end = RX_TRY(device().createEvent());
    RX_TRY(device().record(start, nullptr));
    RX_TRY(enqueue());
    RX_TRY(device().record(end, nullptr));
    prepareTime = RX_TRY(device().microsecondsBetween(start, end));
  } else {
    RX_TRY(enqueue());
  }
  return wait(nullptr);
}

Result<> Session::adaptTo(const NamedTensors &inputs) {
  std::vector<int64_t> dimensions = RX_TRY(checkInputs(contents, inputs));
  if (inputs.size() > contents.inputs.size()) {
    RX_TRY(device().activate());
    RX_TRY(device().waitForAllStreams());
    for (size_t i = 0; i < weights.size(); ++i) {
      PackageWeight &weight = contents.weights[i];
      if (auto fed = inputs.find(weight.name); weight.replaceable && fed != inputs.end()) {
        weight.tensor = fed->second;
        weights[i].reset();
      }
    }
    RX_TRY(prepare());
  }
  return resize(dimensions);
}

Result<> Session::resize(std::span<const int64_t> dimensions) {
  for (int64_t index : inputDimensions)
    RX_TRY(contents.dimensions[index].admit(dimensions[index]));
  auto chosen = std::ranges::find_if(buckets, [&](const LoadedBucket &bucket) {
    return std::ranges::all_of(inputDimensions, [&](int64_t index) {
      return dimensions[index] >= bucket.dimensions[index].min &&
             dimensions[index] <= bucket.dimensions[index].max;
    });
  });
  if (chosen == buckets.end())
    return fail("the package has no plan for these sizes; compile the model again");
  RX_TRY(growArena(chosen->arenaBytes));
  if (&*chosen == current && std::ranges::all_of(inputDimensions, [&](int64_t index) {
        return dimensions[index] == executor->dimensions()[index];
      }))
    return {};
  current = &*chosen;
  isSetUp = hasUnreadSizes = false;
  executor->resetDimensions(current->dimensions);
  for (int64_t index : inputDimensions)
    RX_TRY(executor->setDimension(index, dimensions[index]));
  return {};
}

const Bucket &Session::bucket() const { return *current->plan; }

HostType Session::outputRoom(size_t index) const {
  const Port &port = contents.outputs[index];
  bool isKnown = std::ranges::all_of(
      port.shape, [&](const SizeExpr &extent) { return extent.usesOnly(inputDimensions); });
  return isKnown ? outputType(index) : port.largestType(current->dimensions);
}

/// Binds the caller's pointers, with the size that `bytesOf` each port gives.
template <class Pointer, class BytesOf>
static Result<> bindPorts(std::vector<Executor::Buffer> &buffers, std::span<const Port> ports,
                          std::span<Pointer> pointers, BytesOf bytesOf) {
  if (pointers.size() != ports.size())
    return fail("a run was given ", pointers.size(), " buffers for ", ports.size(), " tensors (",
                listOf(ports, &Port::name), ")");
  buffers.resize(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    int64_t bytes = bytesOf(i);
    auto address = reinterpret_cast<uintptr_t>(pointers[i]);
    if (bytes > 0 && (address == 0 || address % kBufferAlignment != 0))
      return fail("the buffer of '", ports[i].name, "' is null or not aligned to ",
                  kBufferAlignment, " bytes; copy the tensor to an allocation of its own");
    buffers[i] = {const_cast<void *>(pointers[i]), bytes};
  }
  return {};
}

Result<> Session::run(Stream stream, std::span<const void *const> inputs,
                      std::span<void *const> outputs, const Observer &afterLaunch) {
  if (!isPrepared)
    return fail("the weights last given could not be prepared; give others");
  RX_TRY(bindPorts(executor->buffersIn(Space::Input), contents.inputs, inputs, [&](size_t index) {
    return contents.inputs[index].typeAt(executor->dimensions()).bytes();
  }));
  RX_TRY(bindPorts(executor->buffersIn(Space::Output), contents.outputs, outputs,
                   [&](size_t index) { return outputRoom(index).bytes(); }));
  RX_TRY(device().activate());
  // A resize that ran out of memory left no arena.
  RX_TRY(growArena(current->arenaBytes));
  Result<> queued = enqueue(stream, afterLaunch);
  hasUnreadSizes = queued.has_value();
  // A fault may be why it stopped, and must not be blamed on the next run.
  if (!queued && mayFault)
    RX_TRY(wait(stream));
  return queued;
}

Result<> Session::enqueue(Stream stream, const Observer &afterLaunch) {
  bool canReplay = device().canReplay(stream);
  mayBeCaptured |= !canReplay;
  if (!isSetUp || mayBeCaptured)
    RX_TRY(executor->run(bucket().setup, stream));
  isSetUp = true;
  return current->suitsGraph && !afterLaunch && canReplay
             ? replayOrRun(stream)
             : executor->run(current->queuedSteps, stream, afterLaunch);
}

Result<> Session::replayOrRun(Stream stream) {
  graphKey = {current - buckets.data()};
  for (const SizeExpr &size : current->launchSizes)
    graphKey.push_back(size.evaluate(executor->dimensions()));
  for (Space space : {Space::Input, Space::Output})
    for (const Executor::Buffer &buffer : executor->buffersIn(space))
      graphKey.push_back(reinterpret_cast<int64_t>(buffer.address));

  auto launchAll = [&](Stream on) { return executor->run(current->queuedSteps, on); };
  if (auto found = graphs.find(graphKey); found != graphs.end()) {
    if (!found->second)
      found->second = RX_TRY(device().capture(launchAll));
    return device().replay(found->second, stream);
  }

  // Building a graph costs far more than a run's launches, so it waits for a second use.
  if (graphs.size() == kMostGraphs) {
    if (std::ranges::any_of(graphs, [](const auto &entry) { return entry.second != nullptr; }))
      RX_TRY(device().waitForAllStreams());
    graphs.clear();
  }
  graphs[graphKey] = nullptr;
  return launchAll(stream);
}

Result<> Session::clear(Space space) {
  for (const Executor::Buffer &buffer : executor->buffersIn(space))
    RX_TRY(device().upload(buffer.address, std::string(buffer.bytes, 0)));
  return {};
}

Result<> Session::wait(Stream stream) {
  RX_TRY(device().activate());
  RX_TRY(device().wait(stream));
  Result<> sizes = std::exchange(hasUnreadSizes, false) ? executor->run(current->finalReads, stream)
                                                        : Result<>();
  Result<> faults = checkFaults();
  // A size past its bound raises the flag too, but says more.
  return sizes ? faults : sizes;
}

Result<> Session::checkFaults() {
  struct {
    uint64_t badIndex, stalled;
  } flags = {};
  static_assert(sizeof flags == kFaultFlagBytes);
  if (mayFault)
    RX_TRY(device().download({reinterpret_cast<char *>(&flags), sizeof flags}, faultFlag.get()));
  if (!flags.badIndex && !flags.stalled)
    return {};
  RX_TRY(clear(Space::FaultFlag));
  if (flags.stalled)
    return fail("a kernel's blocks waited too long for one another; give the run a GPU, or a part "
                "of one, with 32 free processors");
  return fail("an index is out of range in ", describeFaulting(program().plan, bucket()),
              "; check the inputs that hold indices, and any size that depends on data");
}

HostType Session::outputType(size_t index) const {
  return contents.outputs[index].typeAt(executor->dimensions());
}

Result<DeviceTensors> Session::stage(const NamedTensors &inputs) {
  RX_TRY(adaptTo(inputs));
  RX_TRY(device().activate());
  DeviceTensors tensors;
  auto allocate = [&](const HostType &type) -> Result<void *> {
    return tensors.memory.emplace_back(RX_TRY(device().allocate(type.bytes()))).get();
  };
  for (const Port &port : contents.inputs) {
    const HostTensor &input = inputs.at(port.name);
    tensors.inputs.push_back(RX_TRY(allocate(input.type)));
    RX_TRY(device().upload(tensors.inputs.back(), input.data.view));
  }
  for (size_t index = 0; index < contents.outputs.size(); ++index)
    tensors.outputs.push_back(RX_TRY(allocate(outputRoom(index))));
  return tensors;
}

Result<std::vector<HostTensor>> Session::runOnHost(const NamedTensors &inputs) {
  DeviceTensors tensors = RX_TRY(stage(inputs));
  RX_TRY(run(nullptr, tensors.inputs, tensors.outputs));
  RX_TRY(wait(nullptr));

  std::vector<HostTensor> outputs;
  for (const void *pointer : tensors.outputs) {
    HostType type = outputType(outputs.size());
    std::vector<char> bytes(type.bytes());
    RX_TRY(device().download(bytes, pointer));
    outputs.push_back({type, Bytes::own(std::move(bytes))});
  }
  return outputs;
}

} // namespace rx
