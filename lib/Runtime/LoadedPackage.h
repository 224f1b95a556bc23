#pragma once

#include "Executor.h"
#include "LoadedBucket.h"

#include <atomic>

namespace rx {

/// Buffers that share one allocation, which is much faster than one each.
struct Slab {
  /// A buffer of each size.
  static Result<Slab> allocate(Device &device, std::span<const int64_t> sizes);

  DeviceHandle memory;
  std::vector<Executor::Buffer> buffers;
};

/// What the sessions of one package on one device share: code, weights and what is prepared from
/// those. Only replacing weights changes it, and no address ever changes.
struct LoadedPackage {
  /// `package` must be valid. The result is not yet prepared.
  static Result<std::shared_ptr<LoadedPackage>> create(Package package,
                                                       std::shared_ptr<Device> device);

  /// The bucket for these values of the package's dimensions, of which only the inputs' count.
  Result<const LoadedBucket *> bucketFor(std::span<const int64_t> dimensions) const;

  bool dependsOnData(const Port &port) const;
  /// A type at least as large as the port's. It is exact unless data decides it.
  HostType roomFor(const Port &port, const LoadedBucket &bucket,
                   std::span<const int64_t> dimensions) const;

  /// Takes the replaceable weights among `tensors`, whose types are checked. The GPU must be idle.
  Result<> replaceWeights(const NamedTensors &tensors);
  /// All that the prepare routine reads, by index: the resident weights, and an upload of the rest.
  Result<Slab> weightsToPrepare() const;

  std::shared_ptr<Device> device;
  Package package;
  const Program *program = nullptr;
  std::vector<DeviceHandle> functions;
  std::vector<int64_t> inputDimensions;
  std::vector<LoadedBucket> buckets;
  /// Weights that no call reads are empty here.
  Slab weights, prepared;
  bool mayFault = false, countsRuns = false, isPrepared = false;
  /// Each session numbers its runs from here on, and moves this far ahead.
  std::atomic<uint64_t> unusedRunNumber = 0;
  std::atomic<double> prepareMicroseconds = 0;

private:
  std::vector<bool> weightsThatPrepareReads() const;
  /// The package's file is mapped, and may be overwritten once it is loaded.
  void copyWeightsToPrepareAgain();

  /// Whether the prepare routine reads a replaceable weight.
  bool preparesAgain = false;
};

} // namespace rx
