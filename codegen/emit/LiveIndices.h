#pragma once

#include "Code.h"
#include "rx/Analysis/Liveness.h"

namespace rx {

/// The index arithmetic of a kernel whose sizes range. For any other kernel, it changes nothing.
/// A buffer is numbered among the kernel's inputs and then its results.
class LiveIndices {
public:
  LiveIndices(KernelOp kernel, Code &code);

  /// Where along `axis` of the domain the skeleton's `index` lies, which counts only live points.
  AffineExpr spread(int64_t axis, AffineExpr index);
  Indices spread(Indices point);
  /// For a skeleton that discards whatever it reads where `index` is not below `size`.
  void assumeBelow(ExtentsAttr size, AffineExpr index);
  /// The conditions for an element to be live, short of those that `spread` has made certain.
  Indices guardOf(unsigned buffer, ArrayRef<AffineExpr> indices);
  /// Of an element in memory. Where it is not live, a dense buffer's may be anywhere.
  AffineExpr offsetOf(unsigned buffer, ArrayRef<AffineExpr> indices);

  /// How many elements a dense buffer has: `rows`, which is C++, times `rowLength`.
  struct DenseSize {
    std::string rows;
    int64_t rowLength;
    bool mayBeEmpty;
  };
  std::optional<DenseSize> denseSizeOf(unsigned buffer) const;

private:
  ArrayRef<int64_t> shapeOfBuffer(unsigned buffer) const;
  AffineExpr below(AffineExpr size, AffineExpr index);

  KernelOp kernel;
  Code &code;
  std::optional<Liveness> liveness;
  Indices sizeVariables, certain;
};

/// The parameters that give the kernel its sizes, and the statements that it then opens with.
SmallVector<std::string> liveParametersOf(KernelOp kernel);
std::string livePrologueOf(KernelOp kernel);

/// How many points the skeleton visits along `axis`, as C++. Nothing if that is all of them.
std::optional<std::string> liveExtentOf(KernelOp kernel, int64_t axis);

} // namespace rx
