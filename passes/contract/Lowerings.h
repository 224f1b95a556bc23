#pragma once

#include "Patch.h"
#include "Stacking.h"
#include "rx/Analysis/WeightOnly.h"
#include "rx/Passes/Spaces.h"

namespace rx {

/// What becomes of a contraction before it is lowered: slices of its depth, or a stack of results.
struct Recast {
  static Recast of(const Config &config);

  int64_t slices = 1;
  Stacking stacking;

  bool operator==(const Recast &) const = default;
};

/// One way to compute a contraction whole.
struct Lowering {
  /// Otherwise it is a reduction of products.
  bool isMatmul = true;
  /// How accurate the operands are, if they are narrow. Factors that are bytes count as fp16 does:
  /// they are neither scaled nor split.
  std::optional<Precision> halves;
  /// How one of them is read fresh, if it is.
  std::optional<Patch> patch;
  double seconds = 0;

  /// As a point of a space, where it applies to what `recast` leaves.
  Config config(const Recast &recast) const;
};

/// Which sides of its `Product` are known at load time.
std::array<bool, 2> weightSides(ContractOp op, const WeightOnly &weightOnly);

/// A contract whose views are composed, and the ways to lower it.
class Contraction {
public:
  Contraction(ContractOp op, std::array<bool, 2> isWeight, const PipelineOptions &options)
      : op(op), product(op), isWeight(isWeight), options(options) {}

  /// The numbers of slices that its depth may be cut into, ascending. They double, unless `isFine`.
  SmallVector<int64_t> sliceCounts(bool isFine) const;
  /// The ways to stack several of its results.
  SmallVector<Stacking> stackings() const;
  Recast preferredRecast() const;
  /// Replaces `op`, unless `how` changes nothing. Returns the contraction that is left.
  ContractOp recast(const Recast &how);
  int64_t sliceLength(int64_t slices) const;
  /// The time of the sum over that many slices.
  double secondsToAdd(int64_t slices) const;

  /// Those that are as accurate as the options ask.
  std::vector<Lowering> lowerings() const;
  Lowering preferred() const;
  /// `product`, as packed halves take it.
  Product packedProduct() const;

  ContractOp op;
  Product product;
  std::array<bool, 2> isWeight;
  /// Where sizes range, the least share of each axis of the result that a run needs.
  SmallVector<double> leastShares = SmallVector<double>(product.rank, 1);
  /// Whose users are what follows: `op`, or the one that it is a copy of.
  mutable ContractOp original = op;

private:
  int64_t preferredSlices() const;
  Stacking preferredStacking() const;
  ContractOp slice(int64_t slices);
  Lowering reduction() const;
  std::vector<Lowering> matmuls(int64_t slices) const;
  Lowering preferredMatmul(int64_t slices) const;
  double passSeconds(int64_t bytes) const;
  double leastShareOf(ArrayRef<int64_t> labels) const;

  PipelineOptions options;
};

/// `spaceOf`, given the analysis of the function that holds `op`.
std::vector<Candidate> spaceOf(ContractOp op, const WeightOnly &weightOnly,
                               const PipelineOptions &options);

} // namespace rx
