#include "Rig.h"

#include "../Toolchain.h"
#include "rx/Emit/EmitHip.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <bit>

namespace rx {

constexpr int64_t kChunkBytes = 16, kProbeThreads = 256, kMostBlocks = 1024, kChunksPerThread = 16;
constexpr int64_t kGuardBytes = 4096;
/// Finite in every float type.
constexpr char kUsedByte = 0x3c;
/// Twice the largest cache. Reading it also keeps the GPU busy while the timed launch is queued.
constexpr int64_t kEvictorBytes = 512 << 20, kMostWarmBytes = 32 << 20;

static int64_t addressOf(const void *pointer) { return reinterpret_cast<int64_t>(pointer); }

static int64_t blocksFor(int64_t chunks) {
  return std::min(chunks / (kProbeThreads * kChunksPerThread) + 1, kMostBlocks);
}

std::string Rig::probesFor(const Target &target) {
  return deviceHeaderText({target.header, "probes.h"});
}

Result<std::shared_ptr<Rig>> Rig::create(const std::shared_ptr<Device> &device) {
  std::shared_ptr<Rig> rig(new Rig(device));
  const Target &target = *findTarget(device->target());
  if (device->isGpu()) {
    rig->probes.codeObjects = {RX_TRY(buildCodeObject(target, probesFor(target)))};
    rig->evictor = RX_TRY(device->allocate(kEvictorBytes));
  }
  for (const char *name : {"poison", "read", "compare_bytes", "compare_float16", "compare_bfloat16",
                           "compare_float32", "compare_float64"})
    rig->probes.kernels.push_back({toText("rx_", name), 0, kProbeThreads});
  rig->functions = RX_TRY(device->loadKernels(rig->probes));
  rig->totals = RX_TRY(device->allocate(kMostBlocks * kProbeThreads * sizeof(Totals)));
  return rig;
}

std::shared_ptr<void> Rig::reserve() const {
  // Not in the cache folder, which machines may share.
  std::string path = toText("/dev/shm/rocm-graph-", getuid(), '-', device->busId(), ".lock");
  int descriptor = open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  flock(descriptor, LOCK_EX);
  return {nullptr, [descriptor](void *) { close(descriptor); }};
}

bool Rig::countsRuns(const LaunchStep *step) {
  return std::ranges::all_of(step->arguments, [](const KernelArgument &argument) {
    const auto *slice = std::get_if<BufferSlice>(&argument);
    return slice && slice->space == BufferSlice::Space::RunNumber;
  });
}

Result<Launches> Rig::trace(Session &session, std::span<void *const> inputs,
                            std::span<void *const> outputs,
                            std::vector<const LaunchStep *> *steps) {
  Launches launches;
  std::vector<const void *> constInputs(inputs.begin(), inputs.end());
  RX_TRY(session.run(nullptr, constInputs, outputs,
                     [&](const LaunchStep &step, const KernelLaunch &launch) {
                       if (countsRuns(&step))
                         return Result<>();
                       launches.push_back(launch);
                       if (steps)
                         steps->push_back(&step);
                       return Result<>();
                     }));
  RX_TRY(session.wait(nullptr));
  return launches;
}

Result<> Rig::run(std::span<const KernelLaunch> launches, Stream stream) {
  for (const KernelLaunch &launch : launches)
    RX_TRY(device->launch(launch, stream));
  return {};
}

Result<int64_t> Rig::probe(const std::string &name, int64_t chunks,
                           std::vector<KernelLaunch::Argument> arguments) {
  auto kernel = std::ranges::find(probes.kernels, name, &KernelInfo::name);
  KernelLaunch launch{&*kernel, functions[kernel - probes.kernels.begin()].get(),
                      blocksFor(chunks)};
  int64_t threads = launch.blocks * kProbeThreads;
  launch.arguments = std::move(arguments);
  launch.arguments.insert(launch.arguments.begin(), {threads});
  RX_TRY(device->launch(launch, nullptr));
  return threads;
}

/// Probes read whole chunks, so the poison after a tensor's end is compared with it.
static int64_t roundedBytesOf(const Rig::Pair &pair) {
  return llvm::divideCeilSigned(pair.type.bytes(), kChunkBytes) * kChunkBytes;
}

Result<> Rig::lend(std::span<Pair> pairs) {
  auto roomFor = [](const Pair &pair) {
    return (pair.type.bytes() / kGuardBytes + 3) * kGuardBytes;
  };
  int64_t bytes = 0;
  for (const Pair &pair : pairs)
    bytes += 2 * roomFor(pair);
  if (bytes > lentBytes) {
    lent.reset();
    lent = RX_TRY(device->allocate(bytes));
    lentBytes = bytes;
  }
  char *next = static_cast<char *>(lent.get()) + kGuardBytes;
  for (Pair &pair : pairs)
    for (char **side : {&pair.expected, &pair.actual})
      *side = std::exchange(next, next + roomFor(pair));
  RX_TRY(probe("rx_poison", bytes / kChunkBytes,
               {{addressOf(lent.get()), bytes}, {bytes / kChunkBytes}}));
  if (lendsUsedMemory)
    for (const Pair &pair : pairs)
      for (char *side : {pair.expected, pair.actual})
        RX_TRY(device->upload(side, std::string(pair.type.bytes(), kUsedByte)));
  return {};
}

Result<Rig::Totals> Rig::total(const std::string &type, const char *actual, const char *expected,
                               int64_t bytes, int elementBytes, double relative) {
  int64_t room = blocksFor(bytes / kChunkBytes) * kProbeThreads * int64_t{sizeof(Totals)};
  std::vector<Totals> parts(RX_TRY(probe("rx_compare_" + type, bytes / kChunkBytes,
                                         {{addressOf(actual), bytes},
                                          {addressOf(expected), bytes},
                                          {bytes / elementBytes},
                                          {std::bit_cast<int64_t>(relative)},
                                          {addressOf(totals.get()), room}})));
  RX_TRY(device->download({reinterpret_cast<char *>(parts.data()), parts.size() * sizeof(Totals)},
                          totals.get()));
  Totals sum{};
  for (const Totals &part : parts)
    sum = {sum.finite + part.finite, sum.squares + part.squares, sum.errors + part.errors,
           std::max(sum.excess, part.excess), sum.unequal + part.unequal};
  return sum;
}

Result<std::optional<Contender::Flaw>> Rig::compare(std::span<const Pair> pairs) {
  using Flaw = Contender::Flaw;
  for (const Pair &pair : pairs)
    for (int64_t offset : {-kGuardBytes, pair.type.bytes()}) {
      std::string zone(kGuardBytes, 0);
      RX_TRY(device->download(zone, pair.actual + offset));
      if (zone.find_first_not_of('\xff') != std::string::npos)
        return Flaw{"it writes outside a result", /*strayed=*/true};
    }
  auto isFloat = [](const Pair &pair) {
    return pair.type.element.isFloat() && pair.type.element.bytes > 1;
  };
  std::vector<Totals> sums;
  for (const Pair &pair : pairs)
    sums.push_back(
        RX_TRY(total(isFloat(pair) ? pair.type.element.name() : "bytes", pair.actual, pair.expected,
                     roundedBytesOf(pair), isFloat(pair) ? pair.type.element.bytes : 1,
                     pair.tolerance.value_or(Tolerance()).relative)));
  bool hasEvidence = false;
  for (auto [pair, sum] : llvm::zip_equal(pairs, sums)) {
    if (sum.unequal > 0) {
      std::string actual(pair.type.bytes(), 0);
      RX_TRY(device->download(actual, pair.actual));
      if (actual.find_first_not_of('\xff') == std::string::npos)
        return Flaw{toText("it writes nothing: all of ", pair.type, " is unwritten")};
      return Flaw{toText(sum.unequal, isFloat(pair) ? " elements" : " bytes", " of ", pair.type,
                         isFloat(pair) ? " are unwritten, or differ in being finite" : " differ")};
    }
    hasEvidence |= !isFloat(pair) || (pair.tolerance && sum.squares > 0);
    if (!pair.tolerance || sum.finite == 0)
      continue;
    double squares = sum.squares;
    for (auto [other, otherSum] : llvm::zip_equal(pairs, sums))
      if (pair.isResidue && other.type == pair.type)
        squares = std::max(squares, otherSum.squares);
    if (sum.errors > std::pow(*pair.tolerance->ofNorm, 2) * squares)
      return Flaw{toText(pair.type, " has a relative error of ", std::sqrt(sum.errors / squares))};
    if (sum.excess > pair.tolerance->ofRms * std::sqrt(squares / sum.finite))
      return Flaw{toText("an element of ", pair.type, " is off by at least ", sum.excess)};
  }
  if (!hasEvidence)
    return Flaw{"its results are all zero or not finite, so nothing could be checked against them"};
  return std::nullopt;
}

Result<> Rig::read(int64_t address, int64_t bytes) {
  RX_TRY(probe(
      "rx_read", bytes / kChunkBytes,
      {{address, bytes}, {bytes / kChunkBytes}, {addressOf(totals.get()), sizeof(uint32_t)}}));
  return {};
}

Result<std::vector<double>> Rig::time(const std::function<Result<>()> &enqueue,
                                      std::span<const KernelLaunch::Argument> warm, int samples) {
  while (std::ssize(events) < 2 * samples)
    events.push_back(RX_TRY(device->createEvent()));
  for (int sample = 0; sample < samples; ++sample) {
    RX_TRY(read(addressOf(evictor.get()), kEvictorBytes));
    for (auto [address, bytes] : warm)
      if (bytes <= kMostWarmBytes)
        RX_TRY(read(address, bytes));
    RX_TRY(device->record(events[2 * sample], nullptr));
    RX_TRY(enqueue());
    RX_TRY(device->record(events[2 * sample + 1], nullptr));
  }
  std::vector<double> times;
  for (int sample = 0; sample < samples; ++sample)
    times.push_back(
        RX_TRY(device->microsecondsBetween(events[2 * sample], events[2 * sample + 1])));
  return times;
}

} // namespace rx
