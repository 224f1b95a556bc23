#pragma once

#include "rx/Reference/Reference.h"

#include <functional>

namespace rx::reference {

/// For each of some elements, the range in which a correct kernel's answer lies: the float64 value,
/// widened by what rounding in the IR's types can do to it. NaN says that nothing is known.
struct Bounds {
  Tensor low, high;
};

/// Computes chosen elements of the values in a kernel's body, and only what they depend on. It
/// follows the ops' definitions, and looks at no schedule and no place.
class PointwiseEvaluator {
public:
  /// The elements at these row-major offsets, as a vector, of an input or of what the kernel stored
  /// for a recurrence.
  using Read = std::function<Tensor(Value buffer, ArrayRef<int64_t> offsets)>;

  explicit PointwiseEvaluator(Read read) : readBuffer(std::move(read)) {}

  /// Emits a diagnostic on failure.
  FailureOr<Bounds> evaluate(Value value, ArrayRef<int64_t> offsets);

  /// How many elements of all values have been computed so far.
  int64_t work() const { return elementsComputed; }

private:
  /// Some offsets, and the values of one shape that are known there.
  struct Request;

  const Bounds &at(Value value, Request &request);
  Bounds at(Value value, ArrayRef<int64_t> offsets);
  /// Reads element `offsets[i]` of `value` into element `i` of `result`, unless it is negative.
  void readInto(Bounds &result, Value value, ArrayRef<int64_t> offsets);
  Bounds compute(Value value, Request &request);
  /// Negative where the guard fails.
  std::vector<int64_t> sourceOffsets(ViewOp op, ArrayRef<int64_t> offsets);
  Bounds view(ViewOp op, ArrayRef<int64_t> offsets);
  Bounds concat(ConcatOp op, ArrayRef<int64_t> offsets);
  Bounds gather(GatherOp op, Request &request);
  Bounds repair(RepairOp op, Request &request);
  /// `term`, as it is added to `addend`. Null unless it is a repair's result, seen through views.
  std::optional<Bounds> repairedTerm(Value term, const Bounds &addend, Request &request);
  /// One element of a reduce, a matmul or a repair's exact product. Each is computed once.
  const Bounds &combined(Operation *op, int64_t offset);
  Bounds reduce(ReduceOp op, int64_t offset);
  Bounds scan(Operation *op, int64_t offset);
  Bounds product(Value result, ValueRange lhs, ValueRange rhs, AffineMap mask, int64_t offset);
  Bounds recurrence(Operation *anchor, int64_t offset);
  Bounds sort(Operation *anchor, ArrayRef<int64_t> offsets);
  Bounds scatter(Operation *anchor, int64_t offset);
  Bounds attention(Operation *anchor, int64_t offset);
  /// `value`, in a region of elementwise work whose arguments are given.
  Bounds inRegion(Value value, ArrayRef<Bounds> arguments);
  void refuse(Operation *op, const Twine &cause);

  Read readBuffer;
  DenseMap<std::pair<Operation *, int64_t>, std::unique_ptr<Bounds>> combinedElements;
  int64_t elementsComputed = 0;
  bool hasFailed = false;
};

} // namespace rx::reference
