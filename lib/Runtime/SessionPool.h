#pragma once

#include "rx/Runtime/Session.h"

#include <list>
#include <mutex>
#include <thread>

namespace rx {

/// Lets any number of threads run one loaded package. A stream keeps a session from its first run
/// until it is waited for, so runs that can overlap never share one.
class SessionPool {
public:
  explicit SessionPool(std::unique_ptr<Session> first);

  const LoadedPackage &loaded() const { return *shared; }

  /// `Session::resize`, then `Session::run`.
  Result<> run(Stream stream, std::span<const int64_t> dimensions,
               std::span<const void *const> inputs, std::span<void *const> outputs);
  Result<> wait(Stream stream);

  /// The dimensions of the last run that this thread waited for, or else that any thread did.
  std::vector<int64_t> waitedDimensions() const;
  /// Those that the last run queued or captured on `stream` raises, or null.
  const void *faultFlags(Stream stream);

  Result<> replaceWeights(const NamedTensors &weights);

private:
  using StreamKey = std::pair<Stream, std::thread::id>;
  /// A run's dimensions, or its failure.
  using Outcome = Result<std::vector<int64_t>>;

  struct Lane {
    /// Guards `session`, which is made on first use. The pool's mutex guards the rest.
    std::mutex mutex;
    std::unique_ptr<Session> session;
    StreamKey stream;
    /// The calls that hold it or wait for it.
    int users = 0;
    /// Runs that were started, and that were known to be complete at the last wait.
    uint64_t started = 0, finished = 0;
    int64_t arenaBytes = 0;
    /// Whether it serves graphs that the caller captured, and no stream.
    bool isCaptured = false;
  };
  class Lease;

  static StreamKey keyOf(Stream stream);
  /// These three require the pool's mutex.
  Lane *laneOf(const StreamKey &stream);
  Result<Lane *> laneToRun(Stream stream);
  Result<Lane *> laneToCapture(int64_t arenaBytes);

  /// Requires the lane to itself.
  Outcome finish(Lane &lane, Stream stream);
  Result<> runInOrder(Stream stream, const std::function<Result<>()> &enqueue);

  std::shared_ptr<LoadedPackage> shared;
  mutable std::mutex mutex;
  /// The most recently run comes first.
  std::list<Lane> lanes;
  /// For streams whose lane was taken before they were waited for.
  std::map<StreamKey, Outcome> unreported;
  /// The default id stands for any thread.
  std::map<std::thread::id, std::vector<int64_t>> waited;

  std::mutex orderMutex;
  std::optional<StreamKey> onlyStream;
  DeviceHandle lastRun;
};

} // namespace rx
