#include "../Configs.h"
#include "../ranges/Demand.h"
#include "ChunkedFactors.h"
#include "Gemv.h"
#include "Lowerings.h"
#include "SplitOperands.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_LOWERCONTRACTIONSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr int64_t kFloatsPerChunk = 4;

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

/// Empty, or a point of the space that `op` had before it was recast.
Config checkedConfig(Operation *op) {
  return std::optional<Config>(configOf(op)).value_or(Config());
}

void recast(Contraction &contraction) {
  Config config = checkedConfig(contraction.op);
  setConfig(contraction.recast(config.empty() ? contraction.preferredRecast() : Recast::of(config)),
            config);
}

Lowering chooseLowering(const Contraction &contraction) {
  if (Config config = checkedConfig(contraction.op); !config.empty())
    for (const Lowering &lowering : contraction.lowerings())
      if (lowering.config(Recast::of(config)) == config)
        return lowering;
  return contraction.preferred();
}

void lower(Contraction &contraction) {
  TensorBuilder builder(contraction.op);
  auto [isMatmul, halves, patch, seconds] = chooseLowering(contraction);
  Product product = halves && !patch ? contraction.packedProduct() : contraction.product;
  Value result;
  if (!isMatmul) {
    result = multiplyAndReduce(builder, product, contraction.isWeight);
  } else {
    Value matrix = !halves ? multiplyInFloats(builder, product, contraction.isWeight)
                   : patch ? multiplyFresh(builder, product, *patch, *halves)
                           : multiplyInHalves(builder, product, *halves, contraction.isWeight);
    result = product.asResult(builder, matrix);
  }
  contraction.op.replaceAllUsesWith(result);
  contraction.op.erase();
}

struct LowerContractions : impl::LowerContractionsPassBase<LowerContractions> {
  using LowerContractionsPassBase::LowerContractionsPassBase;

  PipelineOptions options() { return {&targetOf(getOperation()), precision, force}; }

  /// Fills in each config, or drops one that selects what is preferred anyway.
  LogicalResult checkConfigs(func::FuncOp function) {
    std::optional<WeightOnly> weightOnly;
    for (auto op : function.getOps<ContractOp>()) {
      if (!op->hasAttr(kConfigAttr))
        continue;
      if (!weightOnly)
        weightOnly.emplace(function);
      std::vector<Candidate> space = spaceOf(op, *weightOnly, options());
      FailureOr<size_t> index = findPoint(op, space);
      if (failed(index))
        return failure();
      setConfig(op, *index == 0 ? Config() : space[*index].config);
    }
    return success();
  }

  void forEachContract(function_ref<void(Contraction &)> action) {
    composeViews(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      // An action replaces its op, so later ones would read values that the analysis has not seen.
      WeightOnly weightOnly(function);
      RangedSizes sizes(&getContext());
      std::optional<Demand> demand;
      if (hasRanges(function))
        demand.emplace(function, sizes);
      SmallVector<std::tuple<ContractOp, std::array<bool, 2>, LiveDigits>, 0> work;
      for (auto op : function.getOps<ContractOp>())
        work.push_back({op, weightSides(op, weightOnly), demand ? demand->of(op) : LiveDigits()});
      for (auto [op, isWeight, live] : work) {
        Contraction contraction(op, isWeight, options());
        contraction.leastShares = sizes.leastShares(live, rankOf(op));
        action(contraction);
      }
    }
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(checkConfigs(function)))
        return signalPassFailure();
    forEachContract(recast);
    forEachContract(lower);
    getOperation().walk(shareChunkedCopy);
    composeViews(getOperation());
    getOperation().walk(shortenRunsBehind);
    getOperation().walk([&](MatmulOp op) {
      if (force && op.getWindow())
        op->setAttr(kBoxesAttr, UnitAttr::get(&getContext()));
    });
  }
};

} // namespace
} // namespace rx
