#pragma once

#include "Tiles.h"
#include "rx/IR/Builder.h"

namespace rx {

/// fp16 elements in a 16-byte chunk.
inline constexpr int64_t kHalvesPerChunk = 8;

/// On a contract whose label 0 counts slices of the depth: its weights are to be packed as if they
/// were whole. Buckets that slice them differently can then share one copy.
inline constexpr StringLiteral kWholeWeightsAttr = "rx.whole_weights";

bool usesAny(AffineExpr expr, ArrayRef<int64_t> labels);

/// Whether `op` combines runs of neighbouring elements that are short enough for a tile.
bool mayRunInCells(ReduceOp op);

/// One operand of a contract as `source[indices(labels)]`, split into the part that can be packed
/// as it is and the sliding windows that must be read from the packed copy.
struct ProductSide {
  Value operand, source;
  Shape labels;
  /// The result labels that only this operand has.
  Shape free;
  /// Over the labels: dimension `i` is label `i`.
  Indices indices, guard;
  /// The labels that slide over the source.
  Shape windowLabels;

  /// Makes the operand its own source.
  void readDirectly();
  /// This side with `source`, `indices` and `guard` taken from the view that it is, if any.
  ProductSide throughView() const;
  bool slides(AffineExpr expr) const;
  /// How many elements a packed copy holds.
  int64_t packedCount(ArrayRef<int64_t> extents) const;
};

/// A contract sorted into the batch, rows, columns and depth of a matrix product. The columns hold
/// the result's innermost axis.
struct Product {
  explicit Product(ContractOp op);
  /// `product` as a plain one, whose `side` is the [batch, free, depth] tensor `matrix`.
  Product(const Product &product, int side, Value matrix);

  Shape extentsOf(ArrayRef<int64_t> labels) const;
  int64_t sizeOf(ArrayRef<int64_t> labels) const { return countOf(extentsOf(labels)); }

  /// How many packed elements form a chunk.
  int64_t chunkLength() const { return factors ? 16 / bytesOf(factors) : kHalvesPerChunk; }

  /// `side`'s operand as [batch, free, depth].
  Value asMatrix(TensorBuilder &builder, const ProductSide &side) const;
  /// `mask` over [batch, row, depth]; null if every term counts.
  AffineMapAttr maskOfMatrix(TensorBuilder &builder) const;
  /// A [batch, rows, columns] tensor in the contract's own shape.
  Value asResult(TensorBuilder &builder, Value matrix) const;

  Shape extents, batch, summed;
  std::array<ProductSide, 2> sides;
  int64_t rank;
  /// See `kMaskAttr`.
  Indices mask;
  /// See `kSpansAttr`. If there are any, operands are packed in the order of `summed`.
  Shape spans;
  /// The narrow type in which the model multiplies, if it does: see `kFactorAttr`.
  Type factors;
  /// The summed label along which elements form a chunk, if there is one that does not slide.
  std::optional<int64_t> chunkLabel;
  /// See `kWholeWeightsAttr`.
  bool hasWholeWeights = false;
};

} // namespace rx
