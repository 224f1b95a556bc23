#include "SessionPool.h"

#include "LoadedPackage.h"
#include "VendorApi.h"

#include <algorithm>
#include <set>

namespace rx {

/// Bounds the memory of a caller that keeps taking new streams and never waits through us.
constexpr size_t kMostLanes = 32;

/// The sole use of a lane. It is made with the pool locked, and unlocks that.
class SessionPool::Lease {
public:
  Lease(std::unique_lock<std::mutex> &poolLock, Lane &lane) : poolLock(poolLock), lane(lane) {
    ++lane.users;
    poolLock.unlock();
    lane.mutex.lock();
  }
  Lease(const Lease &) = delete;

  /// Locks the pool again.
  ~Lease() {
    lane.mutex.unlock();
    poolLock.lock();
    --lane.users;
  }

private:
  std::unique_lock<std::mutex> &poolLock;
  Lane &lane;
};

SessionPool::SessionPool(std::unique_ptr<Session> first) : shared(first->loadedPackage()) {
  waited[{}].assign(first->dimensions().begin(), first->dimensions().end());
  Lane &lane = lanes.emplace_back();
  lane.session = std::move(first);
  lane.arenaBytes = shared->buckets.front().arenaBytes;
}

SessionPool::StreamKey SessionPool::keyOf(Stream stream) {
  bool isPerThread = reinterpret_cast<size_t>(stream) == kPerThreadStream;
  return {stream, isPerThread ? std::this_thread::get_id() : std::thread::id()};
}

SessionPool::Lane *SessionPool::laneOf(const StreamKey &stream) {
  auto found = std::ranges::find_if(
      lanes, [&](const Lane &lane) { return !lane.isCaptured && lane.stream == stream; });
  return found == lanes.end() ? nullptr : &*found;
}

SessionPool::Outcome SessionPool::finish(Lane &lane, Stream stream) {
  if (!lane.session)
    return shared->device->wait(stream).map([] { return std::vector<int64_t>(); });
  RX_TRY(lane.session->wait(stream));
  std::span<const int64_t> dimensions = lane.session->dimensions();
  return std::vector(dimensions.begin(), dimensions.end());
}

Result<SessionPool::Lane *> SessionPool::laneToRun(Stream stream) {
  if (Lane *own = laneOf(keyOf(stream)))
    return own;
  // The least recently run is the least likely to be wanted back, with its graphs.
  Lane *idle = nullptr, *unheld = nullptr;
  for (Lane &lane : lanes)
    if (!lane.isCaptured && lane.users == 0)
      (lane.finished == lane.started ? idle : unheld) = &lane;
  if (!idle && unheld && lanes.size() >= kMostLanes) {
    // Its stream may be gone.
    RX_TRY(shared->device->waitForAllStreams());
    Outcome outcome = finish(*unheld, stream);
    auto earlier = unreported.find(unheld->stream);
    if ((!outcome || !outcome->empty()) && (earlier == unreported.end() || earlier->second))
      unreported[unheld->stream] = outcome;
    idle = unheld;
  }
  Lane &lane = idle ? *idle : lanes.emplace_back();
  lane.stream = keyOf(stream);
  return &lane;
}

// Nothing may be allocated during a capture, so it takes the lane of an earlier run for good.
Result<SessionPool::Lane *> SessionPool::laneToCapture(int64_t arenaBytes) {
  for (bool isCaptured : {true, false})
    for (Lane &lane : lanes)
      if (lane.isCaptured == isCaptured && lane.arenaBytes >= arenaBytes) {
        lane.isCaptured = true;
        return &lane;
      }
  return fail("the stream is being captured, and these sizes need more working memory; run once "
              "at these sizes before capturing");
}

Result<> SessionPool::run(Stream stream, std::span<const int64_t> dimensions,
                          std::span<const void *const> inputs, std::span<void *const> outputs) {
  const LoadedBucket &bucket = *RX_TRY(shared->bucketFor(dimensions));
  Device &device = *shared->device;
  RX_TRY(device.activate());
  bool isCapturing = device.isCapturing(stream);
  if (isCapturing && bucket.readsSizes)
    return fail("the stream is being captured, but data decides this model's shapes or branches, "
                "which a replay would not follow; run it outside the graph");

  std::unique_lock lock(mutex);
  Lane &lane = *RX_TRY(isCapturing ? laneToCapture(bucket.arenaBytes) : laneToRun(stream));
  lanes.splice(lanes.begin(), lanes,
               std::ranges::find_if(lanes, [&](const Lane &other) { return &other == &lane; }));
  ++lane.started;
  lane.arenaBytes = std::max(lane.arenaBytes, bucket.arenaBytes);
  Lease lease(lock, lane);
  if (!lane.session)
    lane.session = RX_TRY(Session::share(shared, stream));
  RX_TRY(lane.session->resize(dimensions));
  auto enqueue = [&] { return lane.session->run(stream, inputs, outputs); };
  bool hasTeams = device.isGpu() && !shared->program->plan.exchangeBytes.empty();
  return hasTeams && !isCapturing ? runInOrder(stream, enqueue) : enqueue();
}

// Kernels whose blocks wait for one another could each get part of the GPU, and all stall. So once
// such a package has seen two streams, each run follows the last.
Result<> SessionPool::runInOrder(Stream stream, const std::function<Result<>()> &enqueue) {
  Device &device = *shared->device;
  std::lock_guard lock(orderMutex);
  if (lastRun) {
    RX_TRY(device.follow(lastRun, stream));
  } else if (onlyStream.value_or(keyOf(stream)) == keyOf(stream)) {
    onlyStream = keyOf(stream);
    return enqueue();
  } else {
    RX_TRY(device.waitForAllStreams());
    lastRun = RX_TRY(device.createEvent());
  }
  Result<> queued = enqueue();
  RX_TRY(device.record(lastRun, stream));
  return queued;
}

Result<> SessionPool::wait(Stream stream) {
  RX_TRY(shared->device->activate());
  std::unique_lock lock(mutex);
  Result<> verdict;
  auto report = [&](const Outcome &outcome) {
    if (!outcome && verdict)
      verdict = fail(outcome.error());
    else if (outcome && !outcome->empty())
      waited[std::this_thread::get_id()] = waited[{}] = *outcome;
  };
  auto finishLane = [&](Lane &lane) {
    Lease lease(lock, lane);
    return finish(lane, stream);
  };

  if (auto earlier = unreported.extract(keyOf(stream)))
    report(earlier.mapped());
  // The caller may have replayed a captured run on any stream.
  std::vector<Lane *> captured;
  for (Lane &lane : lanes)
    if (lane.isCaptured)
      captured.push_back(&lane);
  for (Lane *lane : captured)
    report(finishLane(*lane));

  Lane *own = laneOf(keyOf(stream));
  if (!own) {
    lock.unlock();
    RX_TRY(shared->device->wait(stream));
    return verdict;
  }
  // A run that another thread has started on this stream may be queued after this wait.
  uint64_t complete = own->users == 0 ? own->started : own->finished;
  report(finishLane(*own));
  own->finished = std::max(own->finished, complete);
  return verdict;
}

std::vector<int64_t> SessionPool::waitedDimensions() const {
  std::lock_guard lock(mutex);
  auto own = waited.find(std::this_thread::get_id());
  return own == waited.end() ? waited.at({}) : own->second;
}

const void *SessionPool::faultFlags(Stream stream) {
  bool isCapturing = shared->device->activate() && shared->device->isCapturing(stream);
  std::unique_lock lock(mutex);
  auto lastCaptured = std::ranges::find(lanes, true, &Lane::isCaptured);
  Lane *lane = isCapturing && lastCaptured != lanes.end() ? &*lastCaptured : laneOf(keyOf(stream));
  if (!lane)
    return nullptr;
  Lease lease(lock, *lane);
  return lane->session ? lane->session->faultFlags() : nullptr;
}

Result<> SessionPool::replaceWeights(const NamedTensors &weights) {
  std::lock_guard lock(mutex);
  // By address, as the lanes' own order changes.
  std::set<std::mutex *> laneMutexes;
  for (Lane &lane : lanes)
    laneMutexes.insert(&lane.mutex);
  std::vector<std::unique_lock<std::mutex>> laneLocks;
  for (std::mutex *laneMutex : laneMutexes)
    laneLocks.emplace_back(*laneMutex);
  // A session of its own keeps the others' faults for their streams.
  return RX_TRY(Session::share(shared, nullptr))->replaceWeights(weights);
}

} // namespace rx
