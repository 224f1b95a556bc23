#pragma once

#include "LiveIndices.h"

#include <map>

namespace rx {

/// Prints the statements that compute an element of any value in a kernel's body.
class Evaluator {
public:
  using Scope = Code::Scope;
  using Element = std::pair<const void *, SmallVector<const void *, 6>>;

  Evaluator(KernelOp kernel, int64_t width)
      : code(kernel.getContext(), width), live(kernel, code), kernel(kernel) {}

  Lanes evaluate(Value value, const Indices &indices);
  /// What `inside` gives where all of `guard` is at least 0, and what `outside` gives elsewhere.
  Lanes select(Value like, const Indices &indices, ArrayRef<AffineExpr> guard,
               function_ref<Lanes()> inside, function_ref<Lanes()> outside);
  /// What is in memory at `indices` of `buffer`, which may be anything where it is not live.
  Lanes load(BlockArgument buffer, const Indices &indices);
  /// What `loaded` gives where that element is live, and zeros elsewhere.
  Lanes keepLive(BlockArgument buffer, const Indices &indices, function_ref<Lanes()> loaded);
  /// Computes ahead of time what `store` would.
  void evaluateResult(unsigned index, const Indices &point);
  /// Stores result `index` of the kernel for the domain's `point`.
  void store(unsigned index, const Indices &point, Scope scope);

  /// Gives an anchor the value that its skeleton computed for the point at hand.
  void bind(Value anchor, Lanes value) { anchors[anchor] = std::move(value); }
  /// Ends the inner scope, and returns its text.
  std::string takeInner();

  Code code;
  LiveIndices live;
  /// Lets a skeleton carry values from one inner scope to the next: `recall` may supply an inner
  /// element instead of having it computed, and `computed` hears of each that was.
  std::function<std::optional<Lanes>(const Element &, Type)> recall;
  std::function<void(const Element &, const Lanes &)> computed;
  /// May supply a view's element, guard and all, given the indices of its source.
  std::function<std::optional<Lanes>(ViewOp, const Indices &)> staged;

private:
  Lanes compute(Value value, const Indices &indices);
  std::optional<Lanes> loadVectors(BlockArgument buffer, AffineExpr offset, int64_t size);
  std::string read(StringRef function, BlockArgument buffer, AffineExpr offset, int64_t size);
  Indices overhangGuard(Value value, const Indices &indices);
  Lanes concatenate(ConcatOp op, const Indices &indices, size_t source, int64_t start);
  Lanes unrollReduction(ReduceOp op, const Indices &indices);
  Lanes gather(GatherOp op, const Indices &indices);

  KernelOp kernel;
  DenseMap<Value, Lanes> anchors;
  std::array<std::map<Element, Lanes>, 2> known;
  /// The conditions under which the element being computed is used.
  SmallVector<std::pair<Lanes, Scope>> conditions;
};

/// A lambda that combines two elements of `type`.
std::string combinerOf(Combiner kind, StringRef type);

/// `total` combined with one more element of `op`'s source. A product is added in one fma.
Lanes accumulate(Evaluator &evaluator, ReduceOp op, const Indices &indices, const Lanes &total);

} // namespace rx
