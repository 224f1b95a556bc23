#pragma once

#include "Slots.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "rx/Analysis/Narrow.h"

#include "llvm/ADT/MapVector.h"

#include <deque>

namespace rx {

/// A future kernel. Its members are computed exactly once each, so it can store any of them.
struct Group {
  Group(Skeleton skeleton, Shape domain, MLIRContext *context)
      : skeleton(skeleton), domain(std::move(domain)), simplifier(context, this->domain) {}

  /// Whether some points of the domain fall outside `member`.
  bool overhangs(Value member) const {
    return skeleton == Skeleton::Contract && countOf(member) != countOf(domain) &&
           (isCropped || countOf(member) * countOf(cell) != countOf(domain));
  }

  Skeleton skeleton;
  Shape domain;
  IndexSimplifier simplifier;
  /// In a contract group that reduces: the rows and columns that one reduction spans.
  Shape cell;
  bool isCropped = false;
  /// The element of each member that a point of the domain computes.
  llvm::MapVector<Value, Indices> members;
  /// Likewise for the tensors that a reduce group reads once each, members or not.
  llvm::MapVector<Value, Indices> swept;
};

/// Divides a function's work into groups that can run in order. A value in no group floats: each
/// kernel that needs it computes it as it loads.
class Grouping {
public:
  Grouping(func::FuncOp function, const Slots &slots);

  static constexpr int kNone = -1;
  int ownerOf(Value value) const { return facts.lookup(value).owner; }
  /// The last group that must have run before `value` can be had.
  int readyAfter(Value value) const { return facts.lookup(value).after; }
  /// Whether `value` is a member, or floats on a reduction that is best done once.
  bool isComputedOnce(Value value) const {
    return ownerOf(value) != kNone || facts.lookup(value).terms > 1;
  }
  /// Whether `value` can only come from memory, for a kernel other than its owner.
  bool mustBeLoaded(Value value) const { return facts.lookup(value).mustBeLoaded; }
  /// Whether a skeleton computes `value`, rather than an expression.
  bool isAnchor(Value value) const { return facts.lookup(value).isAnchor; }

  std::deque<Group> groups;

private:
  struct Facts {
    int owner = kNone;
    /// The last group whose results computing this value needs.
    int after = kNone;
    /// The last reduce group that sweeps over it.
    int sweptBy = kNone;
    /// Operations per element, back to the nearest members and buffers.
    int64_t cost = 0;
    /// How many elements of one tensor its unrolled reductions combine.
    int64_t terms = 1;
    bool mustBeLoaded = false, isAnchor = false;
  };

  void visit(Operation *op);
  void visitReduce(ReduceOp op);
  std::optional<Indices> placeInCell(int group, ReduceOp op);
  int lastGroupNeeded(Operation *op) const;
  int lastSweepOf(Value value, int depth = 4) const;
  void limitRecomputing(Operation *op);
  void prepareForRereading(Value value, int64_t affordable);
  void store(Value value);

  int startGroup(Skeleton skeleton, Shape domain);
  void addMember(int group, Value value, Indices place);
  void adopt(int group, Value value, const Indices &place);
  void joinThinAttention(Value rows);
  bool joinView(int group, ViewOp view);
  std::optional<Indices> findPlace(int group, Value value);
  bool readsOnlyAtHand(int group, Value value, const Indices &indices);

  MLIRContext *context;
  const Slots &slots;
  DenseMap<Value, Facts> facts;
  WidenedWeights widenedWeights;
};

/// Whether `value` is in memory before any kernel of its function runs.
bool isBuffer(Value value);

} // namespace rx
