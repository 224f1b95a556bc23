// Recasting changes which lowerings a contraction has, so each is tried on a copy.
#include "../Configs.h"
#include "Lowerings.h"
#include "rx/Analysis/Narrow.h"
#include "rx/Passes/Views.h"

#include "mlir/IR/IRMapping.h"

#include <span>

namespace rx {
namespace {

constexpr size_t kMostLowerings = 16;
/// More slices are not worth a trial if fewer are modelled to be this much faster.
constexpr double kMostSlicingLoss = 1.15;

/// A function of a contraction alone, with all that composing its views can see.
class Copy {
public:
  Copy(ContractOp op, const WeightOnly &weightOnly)
      : builder(op.getContext()), original(weightOnly) {
    function = func::FuncOp::create(op.getLoc(), kMainFunction, builder.getFunctionType({}, {}));
    builder.setInsertionPointToStart(function->addEntryBlock());
    func::ReturnOp::create(builder, op.getLoc(), clone(op));
  }

  /// Gives nothing if composing leaves no contraction, as with an empty one.
  std::optional<Contraction> compose(const PipelineOptions &options) {
    composeViews(*function);
    for (auto op : function->getOps<ContractOp>())
      return Contraction(op, weightSides(op, WeightOnly(*function)), options);
    return std::nullopt;
  }

private:
  Value clone(Operation *op) {
    for (Value operand : op->getOperands())
      if (!copies.contains(operand))
        copies.map(operand, standIn(operand));
    return builder.clone(*op, copies)->getResult(0);
  }

  Value standIn(Value value) {
    if (isa_and_present<ViewOp, ConcatOp, arith::ConstantOp>(value.getDefiningOp()) ||
        factorBeneath(value) ||
        (value.getDefiningOp<arith::TruncFOp>() && !original.contains(value)))
      return clone(value.getDefiningOp());
    if (original.contains(value))
      return WeightOp::create(builder, value.getLoc(), value.getType(), "weight");
    return function->front().addArgument(value.getType(), value.getLoc());
  }

  OpBuilder builder;
  const WeightOnly &original;
  OwningOpRef<func::FuncOp> function;
  IRMapping copies;
};

struct Point {
  Config config;
  Likeness likeness;
  double seconds;
};

Point pointOf(const Lowering &lowering, const Recast &recast, double secondsToAdd) {
  Config config = lowering.config(recast);
  int64_t stacking = 8 * recast.stacking.planes + recast.stacking.rows;
  Likeness likeness{
      lowering.isMatmul ? 2 * config["halves"] + lowering.patch.has_value() : -1,
      {4 * stacking + config["fresh_operand"], 2 * config["patch_axes"] + config["folds_stride"]}};
  return {config, likeness, lowering.seconds + secondsToAdd};
}

} // namespace

std::vector<Candidate> spaceOf(ContractOp op, const WeightOnly &weightOnly,
                               const PipelineOptions &options) {
  Copy copy(op, weightOnly);
  std::optional<Contraction> whole = copy.compose(options);
  if (!whole)
    return {{Lowering{.isMatmul = false}.config({}), kLaunchSeconds}};

  whole->original = op;
  Recast usual = whole->preferredRecast();
  SmallVector<int64_t> counts = whole->sliceCounts(/*isFine=*/true);
  // Even where a matmul needs slices, a reduction does not.
  int64_t fewest = counts.front();
  if (fewest > 1)
    counts.insert(counts.begin(), 1);
  std::vector<Candidate> space;
  std::vector<Point> points;
  std::map<Likeness, double> fastest;
  // Tells whether any of its lowerings was worth a trial.
  auto addPoints = [&](const Recast &recast) {
    Copy changed(op, weightOnly);
    changed.compose(options)->recast(recast);
    std::optional<Contraction> part = changed.compose(options);
    part->original = op;
    double toAdd = whole->secondsToAdd(recast.slices);
    if (recast == usual) {
      Lowering preferred = part->preferred();
      space.push_back({preferred.config(recast), preferred.seconds + toAdd});
    }
    size_t before = points.size();
    for (const Lowering &lowering : part->lowerings()) {
      if (lowering.isMatmul ? recast.slices < fewest : recast.slices > 1)
        continue;
      Point point = pointOf(lowering, recast, toAdd);
      double &best = fastest.try_emplace(point.likeness, point.seconds).first->second;
      best = std::min(best, point.seconds);
      if (point.seconds <= kMostSlicingLoss * best)
        points.push_back(std::move(point));
    }
    return points.size() > before;
  };
  int64_t length = 0;
  for (int64_t slices : counts) {
    if (slices > 1) {
      int64_t previous = std::exchange(length, whole->sliceLength(slices));
      if (length == previous && slices != usual.slices)
        continue;
    }
    if (!addPoints({slices}) && slices >= usual.slices)
      break;
  }
  for (Stacking stacking : whole->stackings())
    addPoints({.stacking = stacking});
  for (Point &point : shortlist(points, kMostLowerings, std::mem_fn(&Point::likeness)))
    if (space.size() < kMostLowerings && point.config != space.front().config)
      space.push_back({std::move(point.config), point.seconds});
  std::ranges::sort(std::span(space).subspan(1), {}, [](const Candidate &point) {
    return std::tie(point.modelledSeconds, point.config);
  });
  return space;
}

std::vector<Candidate> spaceOf(ContractOp op, const PipelineOptions &options) {
  return spaceOf(op, WeightOnly(op->getParentOfType<func::FuncOp>()), options);
}

} // namespace rx
