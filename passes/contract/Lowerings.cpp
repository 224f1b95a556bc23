#include "Lowerings.h"

#include "ChunkedFactors.h"
#include "PhaseSpans.h"
#include "rx/IR/Ranged.h"

namespace rx {
namespace {

/// Accuracy is given up only for at least this modelled speed-up.
constexpr double kLeastGainForAccuracy = 1.25;
constexpr int64_t kMinSliceDepth = 128, kMaxSliceDepth = 32768, kMaxKeptDepth = 8192;
constexpr int64_t kMostSlices = 256;
/// The model is rough, so a recast must take at most this share of the time.
constexpr double kClearWin = 0.9;
/// Fewer columns would not fill the GPU once stacked, and a stacked depth cannot be sliced.
constexpr int64_t kFewestStackedColumns = 1 << 15, kMaxStackedDepth = kMaxSliceDepth / 8;

/// A product with a short side and this few terms takes less time than the latency of tiles.
constexpr int64_t kMaxThinTerms = 3 << 20, kShortSide = 4, kNarrowSide = 32, kWideSide = 128;

/// Whether tiles would mostly multiply padding, or wait.
bool isThin(const Product &product, bool force) {
  if (!product.mask.empty())
    return false;
  int64_t rows = product.sizeOf(product.sides[0].free);
  int64_t columns = product.sizeOf(product.sides[1].free);
  bool hasUnit =
      elementOf(product.sides[0].operand).isF32() || (product.factors && product.chunkLabel);
  if (!hasUnit || std::min(rows, columns) == 1)
    return true;
  auto [narrow, wide] = std::minmax(rows, columns);
  bool isSmall = countOf(product.extents) <= kMaxThinTerms &&
                 product.sides[0].windowLabels.empty() && product.sides[1].windowLabels.empty() &&
                 (narrow <= kShortSide || (narrow <= kNarrowSide && wide >= kWideSide));
  return !force && (isSmall || rows * columns <= 32 || product.sizeOf(product.summed) <= 4);
}

/// The reduction to which a few elementwise steps and views lead from `value`, or null.
ReduceOp reductionAfter(Value value, int depth = 12) {
  if (value.use_empty())
    return nullptr;
  // Following every user would take exponential time.
  Operation *first = *llvm::min_element(value.getUsers(), [](Operation *a, Operation *b) {
    return isa<ReduceOp>(a) != isa<ReduceOp>(b) ? isa<ReduceOp>(a) : a->isBeforeInBlock(b);
  });
  bool passesOn = (isElementwise(first) || isa<ViewOp>(first)) &&
                  countOf(first->getResult(0)) == countOf(value);
  return passesOn && depth > 0 ? reductionAfter(first->getResult(0), depth - 1)
                               : dyn_cast<ReduceOp>(first);
}

} // namespace

Recast Recast::of(const Config &config) {
  return {config.at("slices"), {config.at("stacked_rows"), config.at("stacked_planes")}};
}

Config Lowering::config(const Recast &recast) const {
  return {{"slices", recast.slices},
          {"stacked_rows", recast.stacking.rows},
          {"stacked_planes", recast.stacking.planes},
          {"matmul", isMatmul},
          {"halves", !halves                     ? 0
                     : halves == Precision::Fp32 ? 2
                                                 : 1},
          {"fresh_operand", patch ? 1 + patch->side : 0},
          {"patch_axes", patch ? patch->sharedAxes() : 0},
          {"folds_stride", patch && patch->foldsStride()}};
}

std::array<bool, 2> weightSides(ContractOp op, const WeightOnly &weightOnly) {
  Product product(op);
  auto isKept = [&](Value operand) {
    return weightOnly.mayKeep(product.factors ? factorBeneath(operand) : operand);
  };
  return {isKept(product.sides[0].operand), isKept(product.sides[1].operand)};
}

double Contraction::leastShareOf(ArrayRef<int64_t> labels) const {
  double share = 1;
  for (int64_t label : labels)
    share *= leastShares[label];
  return share;
}

/// `bytes` is for the largest sizes, and the time for middling ones.
double Contraction::passSeconds(int64_t bytes) const {
  double share = std::sqrt(leastShareOf(llvm::to_vector(llvm::seq(product.rank))));
  return kLaunchSeconds + share * static_cast<double>(bytes) / options.target->bytesPerSecond;
}

int64_t Contraction::sliceLength(int64_t slices) const {
  return static_cast<int64_t>(llvm::alignTo(
      llvm::divideCeilSigned(product.extents[*product.chunkLabel], slices), product.chunkLength()));
}

double Contraction::secondsToAdd(int64_t slices) const {
  int64_t results = countOf(ArrayRef(product.extents).take_front(product.rank));
  double saved = product.factors && reductionAfter(original) ? kLaunchSeconds : 0;
  return slices > 1 ? passSeconds(slices * results * 8) - saved : 0;
}

SmallVector<int64_t> Contraction::sliceCounts(bool isFine) const {
  if (isThin(product, options.force || isFine) || !product.chunkLabel || !product.mask.empty())
    return {1};
  // The carry that keeps split products accurate has 8 bits, enough for this depth.
  int64_t depth = product.sizeOf(product.summed),
          fewest = llvm::divideCeilSigned(depth, kMaxSliceDepth);
  int64_t most =
      std::min({depth / kMinSliceDepth,
                product.extents[*product.chunkLabel] / product.chunkLength(), kMostSlices});
  SmallVector<int64_t> counts = {fewest};
  for (int64_t slices = 2 * fewest; slices <= most; slices *= 2) {
    counts.push_back(slices);
    if (isFine && slices * 3 / 2 <= most)
      counts.push_back(slices * 3 / 2);
  }
  return counts;
}

int64_t Contraction::preferredSlices() const {
  SmallVector<int64_t> counts = sliceCounts(/*isFine=*/false);
  int64_t best = counts.front();
  if (counts.size() == 1)
    return best;
  double bestSeconds = preferredMatmul(best).seconds;
  for (int64_t slices : llvm::drop_begin(counts))
    if (double seconds = preferredMatmul(slices).seconds; seconds < kClearWin * bestSeconds) {
      best = slices;
      bestSeconds = seconds;
    }
  return best;
}

SmallVector<Stacking> Contraction::stackings() const {
  if (!isWeight[0] || isWeight[1] || isThin(product, /*force=*/true) ||
      product.sizeOf(product.summed) > kMaxStackedDepth)
    return {};
  return Stacker(product, reductionAfter(original)).choices();
}

Stacking Contraction::preferredStacking() const {
  Stacking best;
  SmallVector<Stacking> all = stackings();
  if (all.empty() || product.sizeOf(product.sides[1].free) < kFewestStackedColumns)
    return best;
  Stacker stacker(product, reductionAfter(original));
  double bestSeconds = kClearWin * preferredMatmul(1).seconds;
  for (Stacking stacking : all) {
    if (!stacker.keepsCells(stacking))
      continue;
    Block aside;
    TensorBuilder builder(op->getLoc(), op->getContext());
    builder.setInsertionPointToEnd(&aside);
    Contraction stacked(stacker.build(builder, stacking).getSource().getDefiningOp<ContractOp>(),
                        isWeight, options);
    stacked.leastShares[stacked.product.sides[1].free[0]] = leastShareOf(product.sides[1].free);
    if (double seconds = stacked.preferredMatmul(1).seconds; seconds < bestSeconds)
      std::tie(best, bestSeconds) = std::pair(stacking, seconds);
  }
  return best;
}

Recast Contraction::preferredRecast() const {
  int64_t slices = preferredSlices();
  return {slices, slices == 1 ? preferredStacking() : Stacking()};
}

ContractOp Contraction::recast(const Recast &how) {
  if (how.stacking.count() == 1)
    return how.slices == 1 ? op : slice(how.slices);
  TensorBuilder builder(op);
  ViewOp result = Stacker(product, reductionAfter(original)).build(builder, how.stacking);
  op.replaceAllUsesWith(result.getResult());
  op.erase();
  return result.getSource().getDefiningOp<ContractOp>();
}

/// contract(a, b) => sum over s of contract(a[s], b[s]), for slices of the chunk label.
ContractOp Contraction::slice(int64_t slices) {
  TensorBuilder builder(op);
  int64_t extent = product.extents[*product.chunkLabel], length = sliceLength(slices);
  std::array<Value, 2> operands;
  std::array<Shape, 2> labels;
  for (auto [side, operand, shifted] : llvm::zip(product.sides, operands, labels)) {
    Shape shape = {llvm::divideCeilSigned(extent, length)};
    Indices indices, guard;
    shifted = {0};
    for (int64_t label : side.labels) {
      indices.push_back(builder.dim(std::ssize(shape)));
      shape.push_back(label == product.chunkLabel ? length : product.extents[label]);
      shifted.push_back(label + 1);
      if (label == product.chunkLabel) {
        indices.back() = builder.dim(0) * length + indices.back();
        guard.push_back(extent - 1 - indices.back());
      }
    }
    operand = builder.view(side.operand, shape, indices, guard);
  }
  Value partial = builder.contract(operands[0], labels[0], operands[1], labels[1], rankOf(op) + 1);
  // The copy on which a space is listed is in no module.
  auto module = op->getParentOfType<ModuleOp>();
  if (isWeight[0] != isWeight[1] && module && module->hasAttr(kBucketAttr))
    partial.getDefiningOp()->setAttr(kWholeWeightsAttr, builder.getUnitAttr());
  op.replaceAllUsesWith(builder.reduce(Combiner::Add, partial, 0));
  op.erase();
  return partial.getDefiningOp<ContractOp>();
}

/// Every term loads a factor, mostly from the cache.
Lowering Contraction::reduction() const {
  int64_t terms = countOf(product.extents), operands = 0;
  for (const ProductSide &side : product.sides)
    operands += std::min(countOf(side.operand), countOf(side.throughView().source));
  return {.isMatmul = false, .seconds = passSeconds(std::max(4 * operands, 2 * terms))};
}

/// With the depth cut into `slices`: on fp32 operands first, then by descending accuracy.
std::vector<Lowering> Contraction::matmuls(int64_t slices) const {
  const Target &target = *options.target;
  MatmulShape shape{product.sizeOf(product.batch) * slices, product.sizeOf(product.sides[0].free),
                    product.sizeOf(product.sides[1].free), product.sizeOf(product.summed) / slices};
  shape.leastShares = {leastShareOf(product.batch), leastShareOf(product.sides[0].free),
                       leastShareOf(product.sides[1].free)};
  shape.slides = !product.sides[1].windowLabels.empty();
  int64_t results = shape.batch * shape.rows * shape.columns;
  std::array<int64_t, 2> counts;
  for (int side : {0, 1})
    counts[side] = std::min(product.sides[side].packedCount(product.extents),
                            countOf(product.sides[side].throughView().source));
  shape.trafficBytes = 4 * (counts[0] + counts[1] + results);
  std::vector<Lowering> all;
  auto add = [&](std::optional<Precision> halves, std::optional<Patch> patch, double seconds) {
    all.push_back({true, halves, std::move(patch), seconds + secondsToAdd(slices)});
  };
  // Narrow factors are worth widening only where they would fill little of a chunk.
  Type factors = product.factors;
  if (!factors || !product.chunkLabel ||
      (!factors.isInteger() && product.extents[*product.chunkLabel] < kHalvesPerChunk))
    add(std::nullopt, std::nullopt, chooseTiles(target, shape).seconds);
  Precision precision = !factors           ? options.precision
                        : factors.isBF16() ? Precision::Bf16
                                           : Precision::Fp16;
  int narrowBytes = factors ? static_cast<int>(bytesOf(factors)) : 2;

  auto isPackedByProducer = [&](int side) {
    return isWeight[1 - side] && isRoundedByKernel(product, side);
  };
  auto packSeconds = [&](int side, Precision halves) {
    if (isWeight[side] || isPackedByProducer(side))
      return 0.0;
    int64_t count = product.sides[side].packedCount(product.extents);
    double seconds = passSeconds(count * (factors                     ? 2 * narrowBytes
                                          : halves == Precision::Fp32 ? 8
                                                                      : 6));
    // A row that does not stay on the chip is read once more for its scale, in several launches.
    bool isKept = product.sides[side].windowLabels.empty() && shape.depth <= kMaxKeptDepth;
    if (halves == Precision::Fp32 || halves == Precision::Tf32)
      seconds += isKept ? 0.15 * seconds : passSeconds(count * 4) + 2 * kLaunchSeconds;
    return seconds;
  };
  // Forced, weights meet a fresh operand, and two other operands are both packed.
  bool hasWeight = isWeight[0] != isWeight[1];
  SmallVector<Patch, 0> patches;
  for (int side : {0, 1})
    if (!isWeight[side] && !isPackedByProducer(side) && (!options.force || hasWeight) &&
        product.sides[1 - side].windowLabels.empty())
      patches.append(Patch::choices(product, side, /*mayPadTaps=*/precision != Precision::Fp16));
  auto addHalves = [&](Precision halves) {
    shape.elementBytes = narrowBytes;
    shape.isBrainFloat = halves == Precision::Bf16;
    // A kernel can round a fresh operand only to fp16.
    if (shape.isBrainFloat || narrowBytes == 1)
      patches.clear();
    shape.planes = halves == Precision::Fp32 ? 2 : 1;
    if (product.chunkLabel && (!options.force || patches.empty())) {
      shape.depth = product.sizeOf(product.summed) / product.extents[*product.chunkLabel] *
                    sliceLength(slices);
      shape.trafficBytes =
          int64_t{narrowBytes} * shape.planes * (counts[0] + counts[1]) + 4 * results;
      MatmulShape packed = shape;
      packed.spans = packedProduct().spans;
      add(halves, std::nullopt,
          chooseTiles(target, packed).seconds + packSeconds(0, halves) + packSeconds(1, halves));
    }
    for (const Patch &patch : patches) {
      MatmulShape fresh = shape;
      patch.describe(fresh, slices);
      fresh.favoursBoxes = options.force;
      fresh.trafficBytes =
          4 * (counts[patch.side] + results) + 2 * shape.planes * counts[1 - patch.side];
      add(halves, patch, chooseTiles(target, fresh).seconds + packSeconds(1 - patch.side, halves));
    }
  };
  if (target.splitsFp32 && !factors)
    addHalves(Precision::Fp32);
  if (precision != Precision::Fp32)
    addHalves(precision);
  return all;
}

Lowering Contraction::preferredMatmul(int64_t slices) const {
  std::vector<Lowering> all = matmuls(slices);
  const Lowering *best = &all.front();
  for (const Lowering &other : llvm::drop_begin(all)) {
    bool isSameKind = other.halves == best->halves;
    double gain = isSameKind || product.factors || other.halves == Precision::Fp32
                      ? 1
                      : kLeastGainForAccuracy;
    if (options.force && !isSameKind ? std::isfinite(other.seconds)
                                     : other.seconds * gain < best->seconds)
      best = &other;
  }
  return *best;
}

Product Contraction::packedProduct() const {
  return withPhaseSpans(product, phasesMayPart(original, reductionAfter(original)));
}

Lowering Contraction::preferred() const {
  return isThin(product, options.force) ? reduction() : preferredMatmul(1);
}

std::vector<Lowering> Contraction::lowerings() const {
  std::vector<Lowering> all;
  if (!isThin(product, /*force=*/true))
    all = matmuls(1);
  bool isTooDeep = product.sizeOf(product.summed) > kMaxSliceDepth;
  std::erase_if(all, [&](const Lowering &lowering) {
    return !std::isfinite(lowering.seconds) || (isTooDeep && lowering.halves == Precision::Fp32);
  });
  if (product.mask.empty())
    all.push_back(reduction());
  return all;
}

} // namespace rx
