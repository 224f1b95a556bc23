#pragma once

#include "../Compare.h"
#include "rx/Runtime/Session.h"
#include "rx/Support/Target.h"
#include "rx/Tune/Search.h"

namespace rx {

using Launches = std::vector<KernelLaunch>;

/// Checks and times launches on a GPU.
class Rig {
public:
  /// A result of the launches under test, as the untuned ones and a candidate's wrote it.
  struct Pair {
    HostType type;
    /// Without one, floats need only be finite in the same places.
    std::optional<Tolerance> tolerance;
    /// Whether it holds only the rounding error of another result of its type, by whose size it is
    /// then judged.
    bool isResidue = false;
    char *expected = nullptr, *actual = nullptr;
  };

  static Result<std::shared_ptr<Rig>> create(const std::shared_ptr<Device> &device);

  /// The text of its own kernels, which an emulator must hold.
  static std::string probesFor(const Target &target);

  /// Waits until no other tuner of this user has the GPU.
  std::shared_ptr<void> reserve() const;

  /// Whether `step` only moves on to the next run's random numbers.
  static bool countsRuns(const LaunchStep *step);
  /// The other launches of one run, which takes place. So repeating them repeats its results.
  static Result<Launches> trace(Session &session, std::span<void *const> inputs,
                                std::span<void *const> outputs,
                                std::vector<const LaunchStep *> *steps = nullptr);
  Result<> run(std::span<const KernelLaunch> launches, Stream stream = nullptr);

  /// Gives each pair poisoned memory between guard zones, until the next call.
  Result<> lend(std::span<Pair> pairs);
  Result<std::optional<Contender::Flaw>> compare(std::span<const Pair> pairs);

  /// Microseconds. Each sample starts with only `warm` in the cache, as if an earlier kernel had
  /// just written that.
  Result<std::vector<double>> time(const std::function<Result<>()> &enqueue,
                                   std::span<const KernelLaunch::Argument> warm, int samples);

  const std::shared_ptr<Device> device;
  /// Whether lent results hold ordinary numbers in place of poison, as after an earlier run.
  bool lendsUsedMemory = false;

private:
  /// See `compare` in probes.h.
  struct Totals {
    double finite, squares, errors, excess, unequal;
  };

  explicit Rig(std::shared_ptr<Device> device) : device(std::move(device)) {}
  /// Returns the number of threads, which goes before `arguments`.
  Result<int64_t> probe(const std::string &name, int64_t chunks,
                        std::vector<KernelLaunch::Argument> arguments);
  Result<> read(int64_t address, int64_t bytes);
  Result<Totals> total(const std::string &type, const char *actual, const char *expected,
                       int64_t bytes, int elementBytes, double relative);

  Program probes;
  std::vector<DeviceHandle> functions, events;
  DeviceHandle evictor, totals, lent;
  int64_t lentBytes = 0;
};

} // namespace rx
