#include "SplitOperands.h"
#include "rx/Analysis/WeightOnly.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_LOWERCONTRACTIONSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr int64_t kFloatsPerChunk = 4;
/// Accuracy is given up only for at least this modelled speed-up.
constexpr double kLeastGainForAccuracy = 1.25;
constexpr int64_t kMinSliceDepth = 128, kMaxSliceDepth = 32768, kMaxKeptDepth = 8192;

/// A product with a short side and this few terms takes less time than the latency of tiles.
constexpr int64_t kMaxThinTerms = 3 << 20, kShortSide = 4, kNarrowSide = 32, kWideSide = 128;

/// Whether tiles would mostly multiply padding, or wait.
bool isThin(const Product &product, bool force) {
  if (!product.mask.empty())
    return false;
  int64_t rows = product.sizeOf(product.sides[0].free);
  int64_t columns = product.sizeOf(product.sides[1].free);
  if (!elementOf(product.sides[0].operand).isF32() || std::min(rows, columns) == 1)
    return true;
  auto [narrow, wide] = std::minmax(rows, columns);
  bool isSmall = countOf(product.extents) <= kMaxThinTerms &&
                 product.sides[0].windowLabels.empty() && product.sides[1].windowLabels.empty() &&
                 (narrow <= kShortSide || (narrow <= kNarrowSide && wide >= kWideSide));
  return !force && (isSmall || rows * columns <= 32 || product.sizeOf(product.summed) <= 4);
}

Value multiplyAndReduce(TensorBuilder &builder, const Product &product) {
  auto spread = [&](const ProductSide &side) {
    return builder.broadcast(side.operand, product.extents, side.labels);
  };
  Value lhs = spread(product.sides[0]), rhs = spread(product.sides[1]);
  Value terms = isa<FloatType>(elementOf(lhs)) ? builder.make<arith::MulFOp>(lhs, rhs)
                                               : builder.make<arith::MulIOp>(lhs, rhs);
  Value sum =
      builder.reduce(Combiner::Add, terms, llvm::to_vector(llvm::seq(product.rank, rankOf(terms))));
  sum.getDefiningOp()->setAttr(kLabelAttr, builder.getStringAttr("gemv"));
  return sum;
}

Value multiplyInFloats(TensorBuilder &builder, const Product &product,
                       std::array<bool, 2> isWeight) {
  std::array<Value, 2> operands;
  int64_t depth = product.sizeOf(product.summed);
  int64_t chunks = llvm::divideCeilSigned(depth, kFloatsPerChunk);
  for (int side : {0, 1}) {
    Value matrix = product.asMatrix(builder, product.sides[side]);
    int64_t batch = shapeOf(matrix)[0], free = shapeOf(matrix)[1];
    Shape padded = {batch, free, chunks * kFloatsPerChunk};
    matrix = builder.view(matrix, padded, builder.dims(3), depth - 1 - builder.dim(2));
    // Weights are laid out once, so that a wave reads neighbouring chunks.
    if (isWeight[side] && product.sides[side].windowLabels.empty()) {
      Shape order = {0, 2, 1, 3};
      Value chunked = builder.reshape(matrix, {batch, free, chunks, kFloatsPerChunk});
      Value stored = builder.make<MaterializeOp>(builder.transpose(chunked, order));
      matrix = builder.reshape(builder.transpose(stored, order), padded);
    }
    operands[side] = matrix;
  }
  return multiplyAndRepair(builder, product, operands[0], operands[1], {}, {});
}

int64_t sliceLength(const Product &product, int64_t slices) {
  return static_cast<int64_t>(llvm::alignTo(
      llvm::divideCeilSigned(product.extents[*product.chunkLabel], slices), kHalvesPerChunk));
}

/// contract(a, b) => sum over s of contract(a[s], b[s]), for slices of the chunk label.
void sliceDepth(ContractOp op, const Product &product, int64_t slices) {
  TensorBuilder builder(op);
  int64_t extent = product.extents[*product.chunkLabel], length = sliceLength(product, slices);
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
  op.replaceAllUsesWith(builder.reduce(Combiner::Add, partial, 0));
  op.erase();
}

struct LowerContractions : impl::LowerContractionsPassBase<LowerContractions> {
  using LowerContractionsPassBase::LowerContractionsPassBase;

  struct Plan {
    /// How accurate the fp16 operands are, if they are fp16.
    std::optional<Precision> halves;
    double seconds = 0;
    /// How one of them is read fresh, if it is.
    std::optional<Patch> patch;
  };

  /// The faster kind of operands for `product`, with its depth cut into `slices`.
  Plan plan(const Product &product, std::array<bool, 2> isWeight, int64_t slices) {
    const Target &target = targetOf(getOperation());
    MatmulShape shape{product.sizeOf(product.batch) * slices, product.sizeOf(product.sides[0].free),
                      product.sizeOf(product.sides[1].free),
                      product.sizeOf(product.summed) / slices};
    shape.slides = !product.sides[1].windowLabels.empty();
    int64_t results = shape.batch * shape.rows * shape.columns;
    std::array<int64_t, 2> counts;
    for (int side : {0, 1})
      counts[side] = std::min(product.sides[side].packedCount(product.extents),
                              countOf(product.sides[side].throughView().source));
    shape.trafficBytes = 4 * (counts[0] + counts[1] + results);
    auto passSeconds = [&](int64_t bytes) {
      return kLaunchSeconds + static_cast<double>(bytes) / target.bytesPerSecond;
    };
    double addSlices = slices > 1 ? passSeconds(results * 8) : 0;
    Plan best{std::nullopt, chooseTiles(target, shape).seconds + addSlices};

    auto packSeconds = [&](int side, Precision halves) {
      if (isWeight[side])
        return 0.0;
      int64_t count = product.sides[side].packedCount(product.extents);
      double seconds = passSeconds(count * (halves == Precision::Fp32 ? 8 : 6));
      // A row that does not stay on the chip is read once more for its scale, in several launches.
      bool isKept = product.sides[side].windowLabels.empty() && shape.depth <= kMaxKeptDepth;
      if (halves != Precision::Fp16)
        seconds += isKept ? 0.15 * seconds : passSeconds(count * 4) + 2 * kLaunchSeconds;
      return seconds;
    };
    // Forced, weights meet a fresh operand, and two other operands are both packed.
    bool hasWeight = isWeight[0] != isWeight[1];
    SmallVector<Patch, 0> patches;
    for (int side : {0, 1})
      if (!isWeight[side] && (!force || hasWeight) && product.sides[1 - side].windowLabels.empty())
        patches.append(Patch::choices(product, side, /*mayPadTaps=*/precision != Precision::Fp16));
    auto consider = [&](Precision halves, double leastGain) {
      Plan fastest{halves, std::numeric_limits<double>::infinity()};
      shape.elementBytes = 2;
      shape.planes = halves == Precision::Fp32 ? 2 : 1;
      if (product.chunkLabel && (!force || patches.empty())) {
        shape.depth = product.sizeOf(product.summed) / product.extents[*product.chunkLabel] *
                      sliceLength(product, slices);
        shape.trafficBytes = 2 * shape.planes * (counts[0] + counts[1]) + 4 * results;
        fastest.seconds =
            chooseTiles(target, shape).seconds + packSeconds(0, halves) + packSeconds(1, halves);
      }
      for (const Patch &patch : patches) {
        MatmulShape fresh = shape;
        patch.describe(fresh, slices);
        fresh.favoursBoxes = force;
        fresh.trafficBytes =
            4 * (counts[patch.side] + results) + 2 * shape.planes * counts[1 - patch.side];
        if (double seconds =
                chooseTiles(target, fresh).seconds + packSeconds(1 - patch.side, halves);
            seconds < fastest.seconds)
          fastest = {halves, seconds, patch};
      }
      fastest.seconds += addSlices;
      if (force ? std::isfinite(fastest.seconds) : fastest.seconds * leastGain < best.seconds)
        best = fastest;
    };
    if (target.splitsFp32)
      consider(Precision::Fp32, 1);
    if (precision != Precision::Fp32)
      consider(precision, kLeastGainForAccuracy);
    return best;
  }

  /// Calls `action` on each contract, with which of its sides are known at load time.
  void
  forEachContract(function_ref<void(ContractOp, const Product &, std::array<bool, 2>)> action) {
    composeViews(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      WeightOnly weightOnly(function);
      SmallVector<std::pair<ContractOp, std::array<bool, 2>>> work;
      for (auto op : function.getOps<ContractOp>()) {
        Product product(op);
        work.push_back({op,
                        {weightOnly.contains(product.sides[0].operand),
                         weightOnly.contains(product.sides[1].operand)}});
      }
      for (auto [op, isWeight] : work)
        action(op, Product(op), isWeight);
    }
  }

  void sliceIfFaster(ContractOp op, const Product &product, std::array<bool, 2> isWeight) {
    if (isThin(product, force) || !product.chunkLabel || !product.mask.empty())
      return;
    // The carry that keeps split products accurate has 8 bits, enough for this depth.
    int64_t fewest = llvm::divideCeilSigned(product.sizeOf(product.summed), kMaxSliceDepth);
    int64_t best = fewest, most = std::min(product.sizeOf(product.summed) / kMinSliceDepth,
                                           product.extents[*product.chunkLabel] / kHalvesPerChunk);
    double bestSeconds = plan(product, isWeight, best).seconds;
    for (int64_t slices = 2 * fewest; slices <= std::min<int64_t>(most, 256); slices *= 2)
      // The model is rough, so a second kernel must win clearly.
      if (double seconds = plan(product, isWeight, slices).seconds; seconds < 0.9 * bestSeconds) {
        best = slices;
        bestSeconds = seconds;
      }
    if (best > 1)
      sliceDepth(op, product, best);
  }

  void lower(ContractOp op, const Product &product, std::array<bool, 2> isWeight) {
    TensorBuilder builder(op);
    Value result;
    if (isThin(product, force)) {
      result = multiplyAndReduce(builder, product);
    } else {
      auto [halves, seconds, patch] = plan(product, isWeight, 1);
      Value matrix = !halves ? multiplyInFloats(builder, product, isWeight)
                     : patch ? multiplyFresh(builder, product, *patch, *halves)
                             : multiplyInHalves(builder, product, *halves);
      result = product.asResult(builder, matrix);
    }
    op.replaceAllUsesWith(result);
    op.erase();
  }

  void runOnOperation() override {
    forEachContract(std::bind_front(&LowerContractions::sliceIfFaster, this));
    forEachContract(std::bind_front(&LowerContractions::lower, this));
    composeViews(getOperation());
    getOperation().walk([&](MatmulOp op) {
      if (force && op.getWindow())
        op->setAttr(kBoxesAttr, UnitAttr::get(&getContext()));
    });
  }
};

} // namespace
} // namespace rx
