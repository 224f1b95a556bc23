#pragma once

#include "rx/Reference/Reference.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rx::reference {

/// Stands in for the runtime around a `@main` whose sizes range; see Ranged.h.
class RangedShapes {
public:
  explicit RangedShapes(FunctionOpInterface main) : main(main) {}

  /// The arguments for the model's `inputs`, which have their true shapes. The padding holds values
  /// that spoil whatever reads them. Emits one diagnostic if the shapes are not allowed.
  FailureOr<std::vector<Tensor>> argumentsFor(ArrayRef<Tensor> inputs);
  /// Cuts the padding off each result.
  void crop(MutableArrayRef<Tensor> results) const;

private:
  LogicalResult learnDimensions(ArrayRef<Tensor> inputs);
  Shape evaluate(Attribute extents) const;

  FunctionOpInterface main;
  llvm::StringMap<int64_t> sizes;
};

} // namespace rx::reference
