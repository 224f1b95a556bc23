// contract(softmax(f(contract(q, k))), v) => rx.attention, and the same without the softmax.
//
// Holds when f is elementwise. A term that a mask hides is zero even beside an infinity or NaN.
// Pays when nothing else needs the scores, and the cost model expects one kernel to be faster.

#include "GroupHeads.h"
#include "Scores.h"
#include "ThinTiles.h"
#include "rx/Analysis/Narrow.h"
#include "rx/Analysis/Uses.h"
#include "rx/Analysis/WeightOnly.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_FUSEATTENTIONPASS
#include "rx/Passes/Passes.h.inc"

namespace attention {
namespace {

/// Accuracy is given up only for at least this modelled speed-up.
constexpr double kLeastGainForAccuracy = 1.25;

/// Scores and weights larger than this are kept out of memory, even if that takes longer.
constexpr int64_t kMaxScoreBytes = int64_t{8} << 30;

/// With more queries than this, a thin kernel reads its keys too often.
constexpr int64_t kMostThinQueries = 16;

/// A pattern, and what its op will say.
struct Plan {
  Pattern pattern;
  double scale = 1, slope = 1;
  AttentionShape shape{};
  /// Whether the model multiplies in a 16-bit type.
  bool hasNarrowFactors = false;
  /// Whether each head has one query, before heads are grouped.
  bool hasOneQuery = false, isThin = false;
  Value keyCount;
  std::optional<IntegerSum> reach;
};

/// `read` as [batch, rows, `columns`].
Value buildOperand(TensorBuilder &builder, const Pattern &pattern, const Read &read, int64_t rows,
                   ArrayRef<int64_t> columns) {
  const Domain &domain = pattern.domain;
  Shape labels = pattern.batch;
  labels.push_back(rows);
  llvm::append_range(labels, columns);
  return builder.reshape(domain.build(builder, read, labels),
                         {countOf(domain.extentsOf(pattern.batch)), domain.extents[rows],
                          countOf(domain.extentsOf(columns))});
}

void buildScore(AttentionOp op, const ScoreFunction &score) {
  TensorBuilder builder(op);
  Block *body = builder.createBlock(&op.getRegion());
  SmallVector<Value> values(score.steps.size());
  values[0] = body->addArgument(op.getType().clone(op.getScoreShape()), op.getLoc());
  auto term = op.getTerms().begin();
  for (auto [step, value, isLive] : llvm::zip_equal(score.steps, values, score.findLive()))
    if (isLive && step.isTerm())
      value = body->addArgument((*term++).getType(), op.getLoc());
    else if (isLive && step.op)
      value = builder.reapply(
          step.op, llvm::map_to_vector(step.operands, [&](int index) { return values[index]; }));
  ScoreOp::create(builder, values[score.result]);
}

Value build(const Plan &plan) {
  const Pattern &pattern = plan.pattern;
  const Domain &domain = pattern.domain;
  const AttentionShape &shape = plan.shape;
  TensorBuilder builder(pattern.root);
  Value queries = buildOperand(builder, pattern, pattern.queries, pattern.row, pattern.depth);
  Read keyRead = pattern.keys, valueRead = pattern.values;
  SmallVector<Value> last;
  if (plan.isThin && endsWithNewRow(pattern, keyRead, plan.keyCount) &&
      endsWithNewRow(pattern, valueRead, plan.keyCount)) {
    last = {buildNewRow(builder, pattern, keyRead, pattern.depth),
            buildNewRow(builder, pattern, valueRead, pattern.column)};
    keyRead = withoutNewRow(builder, pattern, keyRead);
    valueRead = withoutNewRow(builder, pattern, valueRead);
  }
  Value keys = buildOperand(builder, pattern, keyRead, pattern.key, pattern.depth);
  Value values = buildOperand(builder, pattern, valueRead, pattern.key, pattern.column);
  Value reach = plan.reach ? buildScalar(builder, *plan.reach) : Value();
  SmallVector<Value> terms;
  for (auto [step, isLive] : llvm::zip_equal(pattern.score.steps, pattern.score.findLive()))
    if (isLive && step.isTerm())
      terms.push_back(buildOperand(builder, pattern, step.term, pattern.row, pattern.key));
  // This comes first, so that it is ready when the attention's kernel starts.
  Value dropped;
  if (pattern.dropped.source)
    dropped = buildOperand(builder, pattern, pattern.dropped, pattern.row, pattern.column);

  auto op = AttentionOp::create(
      builder, typeOf(queries).clone({shape.batch, shape.queries, shape.columns}), queries, keys,
      values, terms, plan.keyCount, reach, last, APFloat(static_cast<float>(plan.scale)),
      shape.band.lower, shape.band.upper, pattern.hasSoftmax, pattern.zeroesNan, plan.isThin,
      shape.halves, APFloat(shape.halves == 0 ? 0.0F : static_cast<float>(plan.slope)));
  buildScore(op, pattern.score);
  Value result = op;
  if (dropped)
    result = builder.make<arith::SelectOp>(dropped, builder.splatLike(result, 0), result);
  // A softmax of no keys has no weights, rather than ones that are NaN.
  if (pattern.weightCount && !pattern.zeroesNan) {
    Value hasKeys = builder.make<arith::CmpIOp>(arith::CmpIPredicate::sgt, plan.keyCount,
                                                builder.splatLike(plan.keyCount, 0));
    result = builder.make<arith::SelectOp>(builder.broadcast(hasKeys, shapeOf(result)), result,
                                           builder.splatLike(result, 0));
  }
  auto batch =
      llvm::map_to_vector(pattern.batch, [&](int64_t label) { return pattern.place[label]; });
  return builder.view(result, shapeOf(pattern.root->getResult(0)),
                      {linearize(domain.context, batch, domain.extentsOf(pattern.batch)),
                       pattern.place[pattern.row], pattern.place[pattern.column]});
}

/// Whether nothing but the `covered` ops needs what `pattern` computes on its way.
bool isSelfContained(const Pattern &pattern, const DenseSet<Operation *> &covered) {
  return llvm::all_of(pattern.covered, [&](Operation *op) {
    return op == pattern.root ||
           llvm::all_of(op->getUsers(), [&](Operation *user) { return covered.contains(user); });
  });
}

/// A bias that is prepared at load, and read across its rows, is prepared in the order of reading.
void storeAlongKeys(Value term, const WeightOnly &weightOnly, int depth = 4) {
  Operation *op = term.getDefiningOp();
  auto view = dyn_cast_or_null<ViewOp>(op);
  if (depth == 0 || (!view && !isElementwise(op)))
    return;
  if (!view || !weightOnly.mayKeep(view.getSource())) {
    for (Value operand : op->getOperands())
      storeAlongKeys(operand, weightOnly, depth - 1);
    return;
  }
  TensorBuilder builder(view);
  Value source = view.getSource();
  Indices indices(view.getMap().getResults());
  int64_t axis = llvm::find(indices, builder.dim(rankOf(view) - 1)) - indices.begin();
  if (axis >= rankOf(source) || countOf(shapeOf(source).drop_front(axis + 1)) == 1)
    return;
  Shape order = llvm::to_vector<6>(llvm::seq(rankOf(source)));
  std::rotate(order.begin(), order.begin() + axis + 1, order.end());
  std::rotate(indices.begin(), indices.begin() + axis + 1, indices.end());
  view.getSourceMutable().assign(builder.make<MaterializeOp>(builder.transpose(source, order)));
  view.setMap(AffineMap::get(rankOf(view), 0, indices, view.getContext()));
}

/// Whether `operand` is a factor that the model has in 16 bits, so that the weights may round too.
/// Decoded 8-bit floats are factors even in an fp32 model.
bool isOf16BitModel(Value operand) {
  Value narrow = factorBeneath(operand);
  if (!narrow)
    return false;
  Operation *maker = rx::beneathViews(narrow).getDefiningOp();
  if (isa_and_nonnull<arith::TruncFOp>(maker))
    maker = rx::beneathViews(maker->getOperand(0)).getDefiningOp();
  return !maker || !(isa<arith::BitcastOp>(maker) || maker->hasAttr(kDecodesAttr));
}

struct FuseAttention : impl::FuseAttentionPassBase<FuseAttention> {
  using FuseAttentionPassBase::FuseAttentionPassBase;

  /// Chooses the skeleton and the halves. Fails if no kernel would fit, or pay.
  bool choose(Plan &plan) {
    const Target &target = targetOf(getOperation());
    AttentionShape shape = plan.shape;
    double best = algebra::kInfinity;
    auto consider = [&](int halves, double leastGain) {
      shape.halves = halves;
      std::optional<AttentionTiles> tiles = chooseTiles(target, shape);
      if (tiles && (force || tiles->seconds * leastGain < best)) {
        plan.shape = shape;
        best = tiles->seconds;
      }
    };
    consider(0, 1);
    bool isNarrow = precision != Precision::Fp32 || plan.hasNarrowFactors;
    bool isBounded = plan.slope <= std::numeric_limits<float>::max();
    if (isBounded && target.splitsFp32)
      consider(2, 1);
    if (isBounded && isNarrow)
      consider(1, plan.hasNarrowFactors ? 1 : kLeastGainForAccuracy);
    if (plan.hasOneQuery && shape.queries <= kMostThinQueries)
      best = algebra::kInfinity;
    if (plan.pattern.hasSoftmax &&
        (plan.hasOneQuery || (!force && shape.queries <= kMostThinQueries))) {
      std::vector<ThinTiles> thin = listThinTiles(target, shape);
      if (double seconds = thin.empty() ? best : modelSeconds(target, shape, thin[0]);
          seconds < best) {
        best = seconds;
        plan.isThin = true;
        plan.shape.halves = 0;
      }
    }
    shape.halves = isNarrow ? 1 : target.splitsFp32 ? 2 : 0;
    bool needsRoom = 8 * shape.batch * shape.queries * shape.keys > kMaxScoreBytes;
    // The model does not know how few keys there may be.
    bool isCertain = force || needsRoom || plan.keyCount;
    return best < (isCertain ? algebra::kInfinity : unfusedSeconds(target, shape));
  }

  std::vector<Plan> findPlans(func::FuncOp function) {
    WeightOnly weightOnly(function);
    algebra::Ranges ranges;
    Envelopes envelopes;
    std::vector<Plan> plans;
    for (auto root : function.getOps<ContractOp>()) {
      std::optional<Pattern> match = matchAttention(root);
      // Products with weights are faster apart, where those are packed once.
      if (!match || weightOnly.contains(match->keys.source) ||
          weightOnly.contains(match->values.source) ||
          (!match->hasSoftmax && weightOnly.contains(match->queries.source)))
        continue;
      Plan plan{std::move(*match)};
      Pattern &pattern = plan.pattern;
      const Domain &domain = pattern.domain;
      plan.keyCount = extractKeyCount(pattern);
      if (pattern.weightCount && !plan.keyCount)
        continue;
      TensorBuilder builder(root);
      for (Read *operand : {&pattern.keys, &pattern.values})
        *operand = withoutKeyMask(builder, pattern, *operand, plan.keyCount);
      plan.hasNarrowFactors =
          isOf16BitModel(pattern.queries.source) && isOf16BitModel(pattern.keys.source);
      plan.scale = extractScale(pattern);
      plan.hasOneQuery = domain.extents[pattern.row] == 1;
      if (plan.hasOneQuery)
        groupHeads(pattern);
      auto [band, reach] =
          plan.hasOneQuery ? Visible{wholeBand(pattern)} : extractBand(pattern, envelopes);
      plan.reach = reach;
      plan.shape = {countOf(domain.extentsOf(pattern.batch)),
                    domain.extents[pattern.row],
                    domain.extents[pattern.key],
                    countOf(domain.extentsOf(pattern.depth)),
                    domain.extents[pattern.column],
                    band,
                    0};
      plan.shape.elementBytes = storedBytesOf(pattern.keys.source);
      plan.shape.readsHalves = pattern.hasSoftmax && isWidenedHalf(pattern.queries.source) &&
                               isWidenedHalf(pattern.keys.source) &&
                               isWidenedHalf(pattern.values.source);
      plan.slope = slopeOf(pattern.score, ranges);
      if (plan.shape.depth > 0 && choose(plan))
        plans.push_back(std::move(plan));
    }
    return plans;
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      std::vector<Plan> plans = findPlans(function);
      DenseSet<Operation *> covered;
      for (const Plan &plan : plans)
        covered.insert_range(plan.pattern.covered);
      // One attention may read another's result, so none is replaced before all are built.
      SmallVector<std::pair<Value, Value>> replacements;
      llvm::erase_if(plans, [&](Plan &plan) { return !isSelfContained(plan.pattern, covered); });
      for (Plan &plan : plans)
        replacements.emplace_back(plan.pattern.root, build(plan));
      for (auto [old, fused] : replacements)
        old.replaceAllUsesWith(fused);
      if (plans.empty())
        continue;
      composeViews(function);
      WeightOnly weightOnly(function);
      for (auto op : function.getOps<AttentionOp>())
        for (Value term : op.getTerms())
          storeAlongKeys(term, weightOnly);
    }
  }
};

} // namespace
} // namespace attention
} // namespace rx
