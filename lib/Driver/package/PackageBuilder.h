#pragma once

#include "../Workspace.h"
#include "DimensionTable.h"
#include "rx/Runtime/Package.h"

namespace rx {

/// Collects what all of a package's programs and buckets share: ports, dimensions and weights.
class PackageBuilder {
public:
  /// Starts from `package`, whose weights and dimensions keep their numbers.
  explicit PackageBuilder(Package package = {});

  /// Adds the inputs, the outputs and the replaceable weights of a module as it was imported.
  Result<> addInterface(Workspace &workspace, ModuleOp imported);

  /// The weight's number. Gives `weight` another key if its own has other contents already.
  Result<int64_t> addWeight(Workspace &workspace, WeightOp weight);

  Package package;

private:
  llvm::StringMap<int64_t> weightIndex;
};

} // namespace rx
