#pragma once

#include "Points.h"
#include "Scalars.h"
#include "rx/IR/Scan.h"

namespace rx::reference {

/// How many elements move at once: enough to hide the walk over an index expression.
inline constexpr int64_t kBatch = 1024;

/// A value that can be read at any offsets. Views and splats are never stored.
class Source {
public:
  explicit Source(std::shared_ptr<const Tensor> tensor)
      : type(tensor->type), stored(std::move(tensor)) {}
  Source(RankedTensorType type, Attribute splat) : type(type), splat(splat) {}
  /// `strayView` is set to `view` if a read leaves `base`.
  Source(ViewOp view, std::shared_ptr<const Source> base, ViewOp *strayView)
      : type(view.getType()), depth(base->depth + 1), view(view), base(std::move(base)),
        strayView(strayView) {}

  /// A negative offset reads nothing.
  template <class T>
  void read(const Column &offsets, T *out) const;
  template <class T>
  void readRange(int64_t first, int64_t count, T *out) const;
  Tensor store() const;

  RankedTensorType type;
  /// How many views lie between this and stored elements.
  int depth = 0;

private:
  /// Offsets into `base`; negative where the guard fails.
  Column baseOffsets(const Column &offsets) const;

  std::shared_ptr<const Tensor> stored;
  Attribute splat;
  mutable ViewOp view;
  std::shared_ptr<const Source> base;
  ViewOp *strayView = nullptr;
};

FailureOr<Tensor> evaluateElementwise(Operation *op, ArrayRef<const Source *> operands,
                                      bool plainFloat32);
Tensor evaluateContract(ContractOp op, const Source &lhs, const Source &rhs, bool plainFloat32);
Tensor evaluateReduce(ReduceOp op, const Source &source, bool plainFloat32);
Tensor evaluateScan(ScanOp op, const Source &source, bool plainFloat32);
Tensor evaluateSort(Operation *sort, const Source &source);
Tensor evaluateScatter(Operation *scatter, ArrayRef<const Source *> operands, bool plainFloat32);
FailureOr<Tensor> evaluateRecurrence(Operation *recurrence, ArrayRef<const Source *> operands,
                                     const Options &options);

/// Combines element `from` of `terms` into element `to` of `totals`.
void combineInto(Tensor &totals, int64_t to, Combiner kind, const Tensor &terms, int64_t from,
                 bool plainFloat32);

} // namespace rx::reference
