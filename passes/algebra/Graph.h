#pragma once

#include "Ranges.h"
#include "Read.h"
#include "rx/Analysis/Narrow.h"

#include <deque>

namespace rx::algebra {

/// What a set of ops costs on each call. Work on weights alone runs once, and is counted apart.
struct Cost {
  int64_t flops = 0, bytes = 0, launches = 0;
  int64_t preparedFlops = 0;
  /// Whether work on weights makes a tensor far larger than those that it reads, or would have
  /// narrow ones kept wide.
  bool inflatesWeights = false;

  /// In units of the time that moving one byte takes.
  double time() const;
};

/// An elementwise op with one constant operand.
struct WithConstant {
  Value variable, constant;
  explicit operator bool() const { return static_cast<bool>(variable); }
};

/// A module while one law runs on it: what is known of its values, and the record of rewrites.
/// Dead ops are unlinked at once but freed only at the end, so nothing that names one dangles.
class Graph {
public:
  Graph(ModuleOp module, StringRef law, bool force);
  Graph(const Graph &) = delete;
  ~Graph();

  enum class Order : uint8_t { ProducersFirst, UsersFirst };
  /// Visits each live op that works on tensors of fixed size that are not empty.
  void forEachOp(Order order, function_ref<void(Operation *)> visit);
  /// Visits a new op next. All revisits together are at most as many as the module had ops.
  void revisit(Operation *op);

  /// Whether `value` depends on weights and constants alone.
  bool isConstant(Value value);
  /// Whether a rewrite may work through `value`: it has no other user, or `force` is on.
  bool mayConsume(Value value) const { return force || value.hasOneUse(); }
  /// Matches `x + c`, `c + x` and `x - c`.
  WithConstant matchShift(Operation *op);
  /// Matches `x * c`, `c * x` and `x / c`.
  WithConstant matchScale(Operation *op);
  /// Whether `scale` is known to be far from zero and from overflow.
  bool isModerate(Value scale);

  /// Records a near miss.
  void decline(Operation *op, const Twine &reason);

  Ranges ranges;
  const bool force;

private:
  friend class Trial;
  void record(Operation *op, const Twine &detail, Cost before, Cost after, bool fired);
  bool addEntry(DictionaryAttr entry);
  void bury(Operation *op);
  Cost costOf(ArrayRef<Operation *> ops);

  ModuleOp module;
  StringRef law;
  DenseMap<Value, bool> constants;
  WidenedWeights widenedWeights;
  std::deque<Operation *> worklist;
  int64_t revisitsLeft = 0;
  SmallVector<Operation *> buried;
  SmallVector<Attribute> entries;
  /// By law and node.
  DenseMap<std::pair<Attribute, Attribute>, size_t> entryOf;
};

/// Builds a candidate before `anchor`, to be priced. It is removed again unless it is committed.
class Trial : public TensorBuilder {
public:
  Trial(Graph &graph, Operation *anchor);
  Trial(const Trial &) = delete;
  ~Trial();

  /// Prices the new ops against those that replacing `old` with `fresh` would leave dead.
  void propose(ValueRange old, ValueRange fresh);
  void propose(Value fresh) { propose(anchor->getResult(0), fresh); }
  /// Whether the proposal saves time and the work on its weights is within reason.
  bool pays() const;
  /// Whether it pays, or `force` is on and the result can still be run.
  bool isWanted() const;
  /// Commits if the proposal is wanted. Otherwise records a near miss.
  bool commitIfPays(const Twine &detail);
  /// Commits a rewrite that cannot cost more. With no `detail`, it is too small to record.
  void commit(const Twine &detail = {});

  Cost before, after;
  /// The live ops that the proposal adds.
  SmallVector<Operation *> added;

private:
  SmallVector<Operation *> builtOps() const;

  Graph &graph;
  Operation *anchor, *previous;
  SmallVector<Value> replaced, replacements;
  SmallVector<Operation *> dying;
  bool isCommitted = false;
};

/// Whether `value` is of a float type that is wide enough to hold sums and products of weights.
inline bool isWideFloat(Value value) {
  return elementOf(value).isF32() || elementOf(value).isF64();
}

/// Whether a user of `op` could turn a change in the last bit into a whole step.
bool feedsRounding(Operation *op);

} // namespace rx::algebra
