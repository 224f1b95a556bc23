#include "Pattern.h"

#include "Lengths.h"
#include "rx/Analysis/Narrow.h"
#include "rx/Analysis/Relayout.h"

namespace rx::attention {
namespace {

/// Bounds the work for one contraction, and the text of a score function.
constexpr int kMaxVisits = 96;

bool isZero(Value value) {
  return splatOf(value) == Builder(value.getContext()).getF32FloatAttr(0);
}

class Matcher {
public:
  Matcher(ContractOp root, unsigned weightsSide) : side(weightsSide) {
    found.root = root;
    found.domain = Domain::of(root);
  }

  std::optional<Pattern> match();

private:
  bool sortLabels(const Read &weights);
  Read resolve(const Read &read) const { return beneathViews(found.domain, read); }
  Read operandOf(const Read &read, unsigned position) const {
    return resolve({read.source.getDefiningOp()->getOperand(position), read.indices});
  }
  bool varies(const Read &read, int64_t label) const { return found.domain.dimsOf(read)[label]; }
  /// Covers the op behind `read`, and the views through which it has its operand `position`.
  void cover(const Read &read, unsigned position);
  Read skipRounding(const Read &weights);
  Read skipKeyMask(const Read &weights);
  Read skipGuard(const Read &weights);
  bool reducesKeys(const Read &reduced, Combiner kind, const Read &source) const;
  std::optional<Read> skipSoftmax(const Read &weights);
  bool takeDots(const Read &read);
  std::optional<int> trace(const Read &read);

  unsigned side;
  Pattern found;
  int64_t scoreCount = 0;
  int visitsLeft = kMaxVisits;
  bool hasFailed = false;
  DenseMap<Value, std::pair<Indices, int>> traced;
};

bool isSame(const Read &a, const Read &b) { return a.source == b.source && a.indices == b.indices; }

bool isScaledAlike(const Read &a, const Read &b) {
  Operation *first = a.source.getDefiningOp(), *second = b.source.getDefiningOp();
  return isa_and_nonnull<arith::MulFOp, arith::DivFOp>(first) && second &&
         first->getName() == second->getName() && splatOf(first->getOperand(1)) &&
         splatOf(first->getOperand(1)) == splatOf(second->getOperand(1));
}

/// The longest label that only the weights have is the row; a new one, if there is one query. One
/// that only the values have is the column.
bool Matcher::sortLabels(const Read &weights) {
  Domain &domain = found.domain;
  if (domain.size() != domain.kept + 1 || domain.extents.back() == 1)
    return false;
  found.key = domain.kept;
  algebra::DimSet inWeights = domain.dimsOf(weights), inValues = domain.dimsOf(found.values);
  Shape rows = algebra::listOf(inWeights & ~inValues);
  Shape columns = algebra::listOf(inValues & ~inWeights);
  if (columns.size() != 1)
    return false;
  if (rows.empty()) {
    rows.push_back(domain.size());
    domain.addDim(1);
  }
  for (int64_t label : llvm::seq(domain.size()))
    found.place.push_back(label < domain.kept ? getAffineDimExpr(label, domain.context)
                                              : getAffineConstantExpr(0, domain.context));
  found.row = std::ranges::max(rows, {}, [&](int64_t label) { return domain.extents[label]; });
  found.column = columns[0];
  for (int64_t label : llvm::seq(domain.kept))
    if (label != found.row && label != found.column)
      found.batch.push_back(label);
  scoreCount = countOf(weights.source);
  return true;
}

void Matcher::cover(const Read &read, unsigned position) {
  Operation *op = read.source.getDefiningOp();
  found.covered.insert(op);
  for (auto view = op->getOperand(position).getDefiningOp<ViewOp>(); view && !view.getGuard();
       view = view.getSource().getDefiningOp<ViewOp>())
    found.covered.insert(view);
}

/// The weights of a 16-bit model may stay in fp32.
Read Matcher::skipRounding(const Read &weights) {
  if (!factorBeneath(weights.source) || weights.source.getDefiningOp<ViewOp>())
    return weights;
  Read narrow = operandOf(weights, 0);
  if (!narrow.source.getDefiningOp<arith::TruncFOp>() ||
      !elementOf(operandOf(narrow, 0).source).isF32())
    return weights;
  cover(weights, 0);
  cover(narrow, 0);
  return operandOf(narrow, 0);
}

/// The importer zeroes the weights of padding.
Read Matcher::skipKeyMask(const Read &weights) {
  if (!weights.source.getDefiningOp<arith::SelectOp>() || !isZero(operandOf(weights, 2).source))
    return weights;
  Value count = keyCountIn(found, operandOf(weights, 0));
  if (!count || (found.weightCount && found.weightCount != count))
    return weights;
  found.weightCount = count;
  cover(weights, 1);
  return operandOf(weights, 1);
}

/// Exporters zero the weights that are NaN, or the rows that a mask hides whole.
Read Matcher::skipGuard(const Read &weights) {
  if (!weights.source.getDefiningOp<arith::SelectOp>() || !isZero(operandOf(weights, 1).source))
    return weights;
  Read condition = operandOf(weights, 0), inner = operandOf(weights, 2);
  auto compare = condition.source.getDefiningOp<arith::CmpFOp>();
  if (!varies(condition, found.key)) {
    found.dropped = condition;
  } else if (compare &&
             llvm::is_contained({arith::CmpFPredicate::UNO, arith::CmpFPredicate::UNE},
                                compare.getPredicate()) &&
             isSame(operandOf(condition, 0), inner) && isSame(operandOf(condition, 1), inner) &&
             skipSoftmax(inner)) {
    found.zeroesNan = true;
    cover(weights, 0);
    cover(condition, 0);
    cover(condition, 1);
  } else {
    return weights;
  }
  cover(weights, 2);
  return inner;
}

bool Matcher::reducesKeys(const Read &reduced, Combiner kind, const Read &source) const {
  auto reduce = reduced.source.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getKind() != kind || varies(reduced, found.key) ||
      reduce.getReducedCount() != found.domain.extents[found.key])
    return false;
  Indices at =
      reducedElement(reduce, reduced.indices, getAffineDimExpr(found.key, reduce.getContext()));
  return isSame(resolve({reduce.getSource(), found.domain.simplifier().simplify(at)}), source);
}

/// The scores, if `weights` are exp(scores - max) / sum along the keys.
std::optional<Read> Matcher::skipSoftmax(const Read &weights) {
  if (!weights.source.getDefiningOp<arith::DivFOp>())
    return std::nullopt;
  Read power = operandOf(weights, 0), total = operandOf(weights, 1);
  if (!power.source.getDefiningOp<math::ExpOp>() || !reducesKeys(total, Combiner::Add, power))
    return std::nullopt;
  Read shifted = operandOf(power, 0);
  if (!shifted.source.getDefiningOp<arith::SubFOp>())
    return std::nullopt;
  Read scores = operandOf(shifted, 0), largest = operandOf(shifted, 1);
  // A law may have moved a scale past the maximum.
  Read unscaled = scores, scaledLargest = largest;
  if (isScaledAlike(scores, largest)) {
    unscaled = operandOf(scores, 0);
    largest = operandOf(largest, 0);
  }
  if (!reducesKeys(largest, Combiner::Max, unscaled))
    return std::nullopt;
  for (const Read &read : {weights, power, total, shifted, scaledLargest, largest})
    for (unsigned position : llvm::seq(read.source.getDefiningOp()->getNumOperands()))
      cover(read, position);
  return scores;
}

/// Whether `read` is a product of something of the rows with something of the keys.
bool Matcher::takeDots(const Read &read) {
  auto contract = read.source.getDefiningOp<ContractOp>();
  if (!contract || found.queries.source || !elementOf(contract).isF32() ||
      contract->hasAttr(kMaskAttr))
    return false;
  Domain domain = found.domain;
  auto [queries, keys] = domain.enter(contract, read.indices);
  if (domain.dimsOf(queries)[found.key])
    std::swap(queries, keys);
  if (domain.dimsOf(queries)[found.key] || domain.dimsOf(keys)[found.row])
    return false;
  found.depth = llvm::to_vector<6>(llvm::seq(found.domain.size(), domain.size()));
  found.domain = domain;
  found.queries = queries;
  found.keys = keys;
  found.covered.insert(contract);
  return true;
}

/// The step that computes `read`, if it depends on the dots.
std::optional<int> Matcher::trace(const Read &read) {
  if (auto known = traced.find(read.source); known != traced.end()) {
    hasFailed |= known->second.first != read.indices;
    return known->second.second;
  }
  if (countOf(read.source) != scoreCount || visitsLeft-- <= 0)
    return std::nullopt;
  int index = ScoreFunction::kDots;
  if (!takeDots(read)) {
    Operation *op = read.source.getDefiningOp();
    if (!isElementwise(op))
      return std::nullopt;
    auto steps = llvm::map_to_vector(llvm::seq(op->getNumOperands()), [&](unsigned position) {
      return trace(operandOf(read, position));
    });
    if (llvm::count(steps, std::nullopt) == std::ssize(steps))
      return std::nullopt;
    ScoreFunction::Step step{op};
    for (auto [position, operand] : llvm::enumerate(steps)) {
      if (operand)
        cover(read, position);
      else
        found.score.steps.push_back({.term = operandOf(read, position)});
      step.operands.push_back(operand.value_or(found.score.steps.size() - 1));
    }
    index = static_cast<int>(found.score.steps.size());
    found.score.steps.push_back(step);
  }
  traced[read.source] = {read.indices, index};
  return index;
}

std::optional<Pattern> Matcher::match() {
  Read result = found.domain.readAll(found.root), weights;
  std::tie(weights, found.values) = found.domain.enter(found.root, result.indices);
  if (side == 1)
    std::swap(weights, found.values);
  if (found.domain.isHuge() || !sortLabels(weights))
    return std::nullopt;
  cover(result, side);
  Pattern bare = found;
  Read scores = skipKeyMask(skipGuard(skipKeyMask(skipRounding(skipKeyMask(resolve(weights))))));
  if (std::optional<Read> inner = skipSoftmax(scores)) {
    found.hasSoftmax = true;
    scores = *inner;
  } else if (found.domain.extents[found.row] == 1) {
    return std::nullopt;
  } else {
    found = std::move(bare);
    scores = skipGuard(resolve(weights));
  }
  std::optional<int> step = trace(scores);
  if (!step || hasFailed || found.domain.isHuge())
    return std::nullopt;
  found.score.result = *step;
  return found;
}

} // namespace

SmallVector<bool> ScoreFunction::findLive() const {
  SmallVector<bool> live(steps.size());
  live[result] = true;
  for (int index = result; index > kDots; --index)
    for (int operand : steps[index].operands)
      live[operand] |= live[index];
  return live;
}

void ScoreFunction::replace(int old, int replacement) {
  for (Step &step : steps)
    llvm::replace(step.operands, old, replacement);
  if (result == old)
    result = replacement;
}

Read beneathViews(const Domain &domain, Read read) {
  while (std::optional<Read> inner = domain.enterView(read)) {
    if (read.source.getDefiningOp<ViewOp>().getGuard())
      break;
    read = *inner;
  }
  return read;
}

std::optional<Pattern> matchAttention(ContractOp root) {
  if (!elementOf(root).isF32() || root->hasAttr(kMaskAttr) ||
      llvm::is_contained(root.getLabelExtents(), 0))
    return std::nullopt;
  std::optional<Pattern> pattern = Matcher(root, 0).match();
  return pattern ? pattern : Matcher(root, 1).match();
}

} // namespace rx::attention
