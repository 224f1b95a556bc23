#include "SplitOperands.h"

#include "ChunkedFactors.h"
#include "rx/Analysis/Narrow.h"
#include "rx/IR/DepthSpans.h"
#include "rx/IR/MatrixUnit.h"

#include <cmath>

namespace rx {
namespace {

using arith::CmpFPredicate;

/// Scaling brings the largest finite magnitude of a row below this power of two.
constexpr int kScaledExponent = 15;
/// Scales stay within this exponent, so that the product of two is a normal float.
constexpr int kMaxScaleExponent = 63;
/// The relative error that fp16's limited range may add to an element or to an output.
constexpr int kFp32ErrorExponent = -20, kTf32ErrorExponent = -10;
constexpr int kSmallestNormalHalfExponent = -14;
/// Stands for a loss too small for fp32 to hold.
constexpr int kTinyLossExponent = -100;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool isUnscaled(Precision precision) {
  return precision == Precision::Fp16 || precision == Precision::Bf16;
}

/// Packs one operand as [batch, chunks of depth, free, window, chunk], so that the lanes of a wave
/// read and write neighbouring chunks whatever the source's layout.
class Packer {
public:
  Packer(TensorBuilder &builder, const Product &product, int side, bool meetsWeights = false);

  /// [batch, free, depth] views of the high and perhaps the low halves.
  SmallVector<Value, 2> planes;
  /// [batch, rows, columns]: what undoes the scaling, and the smallest output magnitude that this
  /// operand's lost bits cannot spoil.
  Value unscale, threshold;

  void pack(Precision precision);

private:
  Value constant(Value like, int exponent) { return b.splatLike(like, std::ldexp(1.0, exponent)); }
  Value compare(CmpFPredicate predicate, Value x, Value y) {
    return b.make<arith::CmpFOp>(predicate, x, y);
  }
  Value keepIf(Value condition, Value x) {
    return b.make<arith::SelectOp>(condition, x, b.splatLike(x, 0));
  }
  Value reduceRows(Combiner kind, Value x);
  Value scaleExponent();
  Value powerOfTwo(Value exponent);
  Value addPlane(Value x);
  Value perOutput(Value perRow);

  TensorBuilder &b;
  const Product &product;
  const ProductSide &side;
  int sideIndex;
  /// The source in packed order, and which of its axes one scale covers.
  Value core;
  /// Whether it reads a copy that is in chunks already.
  bool isChunked = false;
  Shape rowAxes;
  /// Where element [batch, free, depth] lies in `core`, and whether it exists.
  Shape matrixShape;
  Indices coreIndices, coreGuard;
};

Packer::Packer(TensorBuilder &builder, const Product &product, int sideIndex, bool meetsWeights)
    : b(builder), product(product), side(product.sides[sideIndex]), sideIndex(sideIndex) {
  int64_t chunkLabel = *product.chunkLabel;
  Shape extents = product.extents, summed = {chunkLabel}, chunkShape;
  extents[chunkLabel] = llvm::divideCeilSigned(extents[chunkLabel], product.chunkLength());
  llvm::copy_if(product.summed, std::back_inserter(summed),
                [&](int64_t label) { return label != chunkLabel; });
  if (!product.spans.empty())
    summed = product.summed;

  // Each label in terms of the matrix's axes; the chunk label counts whole chunks.
  Indices fromMatrix(extents.size(), b.getAffineConstantExpr(0)), fromCore = fromMatrix;
  auto unflatten = [&](ArrayRef<int64_t> labels, AffineExpr position) {
    auto shape = llvm::map_to_vector(labels, [&](int64_t label) { return extents[label]; });
    for (auto [label, index] : llvm::zip(labels, delinearize(position, shape)))
      fromMatrix[label] = index;
    matrixShape.push_back(countOf(shape));
  };
  unflatten(product.batch, b.dim(0));
  unflatten(side.free, b.dim(1));
  unflatten(summed, b.dim(2).floorDiv(product.chunkLength()));
  matrixShape.back() *= product.chunkLength();

  Shape coreShape;
  auto addAxis = [&](int64_t extent, AffineExpr index, bool withinRow) {
    if (withinRow)
      rowAxes.push_back(std::ssize(coreShape));
    coreShape.push_back(extent);
    coreIndices.push_back(index);
    return b.dim(std::ssize(coreShape) - 1);
  };
  bool joinsSlices = product.hasWholeWeights && !meetsWeights && side.windowLabels.empty();
  for (int64_t label : llvm::concat<const int64_t>(product.batch, summed, side.free)) {
    if (llvm::is_contained(side.windowLabels, label) || (joinsSlices && label == 0))
      continue;
    if (joinsSlices && label == chunkLabel) {
      AffineExpr chunk = addAxis(extents[0] * extents[label],
                                 fromMatrix[0] * extents[label] + fromMatrix[label], true);
      fromCore[0] = chunk.floorDiv(extents[label]);
      fromCore[label] = chunk % extents[label];
    } else {
      fromCore[label] = addAxis(extents[label], fromMatrix[label], label >= product.rank);
    }
  }
  Indices sourceIndices = side.indices, sourceGuard;
  for (auto [index, extent] : llvm::zip(sourceIndices, shapeOf(side.source)))
    if (side.slides(index))
      index = addAxis(extent, index.replaceDims(fromMatrix), true);
  fromCore[chunkLabel] = fromCore[chunkLabel] * product.chunkLength() +
                         addAxis(product.chunkLength(), b.dim(2) % product.chunkLength(), true);

  for (auto [index, original] : llvm::zip(sourceIndices, side.indices))
    if (!side.slides(original))
      index = original.replaceDims(fromCore);
  for (AffineExpr condition : side.guard)
    if (side.slides(condition))
      coreGuard.push_back(condition.replaceDims(fromMatrix));
    else
      sourceGuard.push_back(condition.replaceDims(fromCore));
  sourceGuard.push_back(product.extents[chunkLabel] - 1 - fromCore[chunkLabel]);
  Value source =
      product.factors && factorTypeOf(side.source) ? narrowFactor(b, side.source) : side.source;
  if (Value chunked = meetsWeights ? readInChunks(b, product, sideIndex) : Value()) {
    source = chunked;
    isChunked = true;
  }
  core = b.view(source, coreShape, sourceIndices, sourceGuard);
}

Value Packer::reduceRows(Combiner kind, Value x) {
  Value reduced = b.reduce(kind, x, rowAxes);
  reduced.getDefiningOp()->setAttr(kLabelAttr, b.getStringAttr("pack"));
  return reduced;
}

/// Per row, the power of two by which its largest finite magnitude exceeds the scaled range.
Value Packer::scaleExponent() {
  Value magnitude = b.make<math::AbsFOp>(core);
  Value isFinite = compare(CmpFPredicate::OLT, magnitude, b.splatLike(core, kInfinity));
  Value largest = reduceRows(Combiner::Max, keepIf(isFinite, magnitude));
  Value bits = b.make<arith::BitcastOp>(typeOf(largest).clone(b.getI32Type()), largest);
  Value exponent = b.make<arith::SubIOp>(b.make<arith::ShRUIOp>(bits, b.splatLike(bits, 23)),
                                         b.splatLike(bits, 127 + kScaledExponent - 1));
  exponent = b.make<arith::MaxSIOp>(exponent, b.splatLike(bits, -kMaxScaleExponent));
  return b.make<arith::MinSIOp>(exponent, b.splatLike(bits, kMaxScaleExponent));
}

Value Packer::powerOfTwo(Value exponent) {
  Value biased = b.make<arith::AddIOp>(exponent, b.splatLike(exponent, 127));
  return b.make<arith::BitcastOp>(typeOf(exponent).clone(b.getF32Type()),
                                  b.make<arith::ShLIOp>(biased, b.splatLike(exponent, 23)));
}

/// `x` rounded to fp16 becomes the next plane. Returns what rounding left over.
Value Packer::addPlane(Value x) {
  Value half = b.convertFloat(x, b.getF16Type());
  planes.push_back(half);
  return b.make<arith::SubFOp>(x, b.convertFloat(half, b.getF32Type()));
}

Value Packer::perOutput(Value perRow) {
  Indices indices;
  for (auto [axis, index] : llvm::enumerate(coreIndices))
    if (!llvm::is_contained(rowAxes, static_cast<int64_t>(axis)))
      indices.push_back(index.replace(b.dim(1), b.dim(1 + sideIndex)));
  return b.view(perRow,
                {product.sizeOf(product.batch), product.sizeOf(product.sides[0].free),
                 product.sizeOf(product.sides[1].free)},
                indices);
}

void Packer::pack(Precision precision) {
  if (isUnscaled(precision)) {
    Type half = precision == Precision::Bf16 ? b.getBF16Type() : b.getF16Type();
    planes.push_back(elementOf(core).isF32() ? b.convertFloat(core, half) : core);
  } else {
    Value exponent = scaleExponent();
    Value scale = powerOfTwo(b.make<arith::SubIOp>(b.splatLike(exponent, 0), exponent));
    unscale = perOutput(powerOfTwo(exponent));
    Value scaled = b.make<arith::MulFOp>(core, b.unreduce(scale, shapeOf(core), rowAxes));
    Value rest = addPlane(scaled), magnitude = b.make<math::AbsFOp>(scaled), lost, isLossy;
    int allowed = precision == Precision::Fp32 ? kFp32ErrorExponent : kTf32ErrorExponent;
    // A matrix unit that serves for fp32 keeps denormal halves.
    if (targetOf(rest.getDefiningOp()).splitsFp32) {
      lost = b.make<math::AbsFOp>(precision == Precision::Fp32 ? addPlane(rest) : rest);
      isLossy = compare(CmpFPredicate::OGE, lost,
                        b.make<arith::MulFOp>(magnitude, constant(core, allowed)));
    } else {
      // WMMA may flush denormal halves, so they count as lost whole.
      lost = magnitude;
      isLossy = compare(CmpFPredicate::OLT, lost, constant(core, kSmallestNormalHalfExponent));
    }
    isLossy =
        b.make<arith::AndIOp>(isLossy, compare(CmpFPredicate::ONE, core, b.splatLike(core, 0)));
    lost = keepIf(isLossy, b.make<arith::AddFOp>(lost, constant(core, kTinyLossExponent)));
    Value total = reduceRows(Combiner::Add, lost);
    threshold = perOutput(b.make<arith::MulFOp>(total, constant(total, kScaledExponent - allowed)));
  }
  for (Value &plane : planes)
    plane = b.view(isChunked ? plane : b.make<MaterializeOp>(plane), matrixShape, coreIndices,
                   coreGuard);
}

} // namespace

Value multiplyAndRepair(TensorBuilder &b, const Product &product, ValueRange lhs, ValueRange rhs,
                        Value unscale, Value threshold, AffineMapAttr window) {
  // These come first, so that they are ready when the matmul's kernel starts.
  Value exactLhs = product.asMatrix(b, product.sides[0]);
  Value exactRhs = product.asMatrix(b, product.sides[1]);
  Shape shape = {shapeOf(exactLhs)[0], shapeOf(exactLhs)[1], shapeOf(exactRhs)[1]};
  Value sums =
      b.make<MatmulOp>(RankedTensorType::get(shape, elementOf(exactLhs)), lhs, rhs, window);
  bool slides =
      window || llvm::any_of(product.sides, [](auto &side) { return !side.windowLabels.empty(); });
  sums.getDefiningOp()->setAttr(kLabelAttr, b.getStringAttr(slides ? "conv" : "gemm"));
  if (!product.spans.empty())
    sums.getDefiningOp()->setAttr(kSpansAttr, b.getDenseI64ArrayAttr(product.spans));
  if (!unscale && product.mask.empty())
    return sums;

  Value magnitude = b.make<math::AbsFOp>(sums);
  Value doubtful =
      b.make<arith::CmpFOp>(CmpFPredicate::UGE, magnitude, b.splatLike(sums, kInfinity));
  if (unscale) {
    doubtful = b.make<arith::OrIOp>(b.make<arith::CmpFOp>(CmpFPredicate::OLT, magnitude, threshold),
                                    doubtful);
    sums = b.make<arith::MulFOp>(sums, unscale);
  }
  return b.make<RepairOp>(sums, doubtful, exactLhs, exactRhs, product.maskOfMatrix(b));
}

Value multiplyInHalves(TensorBuilder &b, const Product &product, Precision precision,
                       std::array<bool, 2> isWeight) {
  Packer lhs(b, product, 0, isWeight[1] && !isWeight[0]);
  lhs.pack(precision);
  Packer rhs(b, product, 1, isWeight[0] && !isWeight[1]);
  rhs.pack(precision);
  if (isUnscaled(precision))
    return multiplyAndRepair(b, product, lhs.planes, rhs.planes, {}, {});
  Value unscale = b.make<arith::MulFOp>(lhs.unscale, rhs.unscale);
  return multiplyAndRepair(b, product, lhs.planes, rhs.planes, unscale,
                           b.make<arith::AddFOp>(lhs.threshold, rhs.threshold));
}

Value multiplyFresh(TensorBuilder &b, const Product &product, const Patch &patch,
                    Precision precision) {
  int side = 1 - patch.side;
  Product plain(product, side, patch.otherOperand(b));
  Packer packed(b, plain, side);
  packed.pack(precision);
  std::array<SmallVector<Value, 2>, 2> planes;
  planes[side] = packed.planes;
  planes[patch.side] = {patch.freshOperand(b)};
  return multiplyAndRepair(b, product, planes[0], planes[1], packed.unscale, packed.threshold,
                           patch.window(b));
}

void shortenRunsBehind(AttentionOp op) {
  if (op.getSoftmax() || targetOf(op).isAmd)
    return;
  SetVector<Value> behind;
  behind.insert(op.getValues());
  for (size_t i = 0; i < behind.size(); ++i) {
    Operation *source = behind[i].getDefiningOp();
    if (auto matmul = dyn_cast_or_null<MatmulOp>(source); matmul && matmul.getPacked().size() == 2)
      matmul->setAttr(kShortRunsAttr, UnitAttr::get(op.getContext()));
    else if (auto repair = dyn_cast_or_null<RepairOp>(source))
      behind.insert(repair.getEstimate());
    else if (source && (isElementwise(source) || isa<ViewOp, ConcatOp, ReduceOp>(source)))
      behind.insert_range(source->getOperands());
  }
}

} // namespace rx
