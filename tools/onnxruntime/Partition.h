#pragma once

#include "Variant.h"

#include <list>

namespace rx::ort {

/// Runs a subgraph, which it compiles when it meets shapes that no variant serves. The first are
/// compiled as they are. After that, sizes that have changed become ranges.
class Partition : public OrtNodeComputeInfo {
public:
  Partition(Ort::ConstGraph graph, Ort::ConstNode fused, Settings settings);

private:
  void run(Ort::KernelContext context);
  std::unique_ptr<Variant> variantFor(const std::vector<Shape> &shapes);
  Result<std::unique_ptr<Variant>> compileRanges() const;

  Subgraph subgraph;
  Settings settings;
  std::shared_ptr<void> poolClaim;
  std::mutex mutex;
  /// The one that ran last is first.
  std::list<std::unique_ptr<Variant>> variants;
  /// The shapes that needed a new variant, since the ranks last changed.
  std::vector<std::vector<Shape>> history;
  bool takesRanges = true;
};

} // namespace rx::ort
