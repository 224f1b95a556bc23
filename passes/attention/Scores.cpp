#include "Scores.h"

namespace rx::attention {
namespace {

using algebra::kInfinity;
using Step = ScoreFunction::Step;

/// A factor within these bounds can move without changing what overflows, save at the very ends.
constexpr double kMaxFactor = 0x1p20;

std::optional<double> constantOf(Value value) {
  auto splat = dyn_cast_or_null<FloatAttr>(value ? splatOf(value) : nullptr);
  return splat ? std::optional(splat.getValueAsDouble()) : std::nullopt;
}

/// An op that multiplies operand `position` by a positive constant.
struct Scaling {
  unsigned position;
  double factor;
};

std::optional<Scaling> matchScaling(Operation *op) {
  if (!isa_and_nonnull<arith::MulFOp, arith::DivFOp>(op))
    return std::nullopt;
  unsigned position = isa<arith::MulFOp>(op) && splatOf(op->getOperand(0)) ? 1 : 0;
  double constant = constantOf(op->getOperand(1 - position)).value_or(0);
  if (!(constant >= 1 / kMaxFactor && constant <= kMaxFactor))
    return std::nullopt;
  return Scaling{position, isa<arith::MulFOp>(op) ? constant : 1 / constant};
}

/// The only live step that reads step `index`, if there is just one read.
std::optional<int> onlyUserOf(const ScoreFunction &score, int index) {
  SmallVector<int> users;
  for (auto [user, step, isLive] : llvm::enumerate(score.steps, score.findLive()))
    if (isLive)
      users.append(llvm::count(step.operands, index), static_cast<int>(user));
  return users.size() == 1 ? std::optional(users[0]) : std::nullopt;
}

/// Whether there is no weight where step `index` is `value`.
bool hidesWeight(const Pattern &pattern, int index, double value) {
  const ScoreFunction &score = pattern.score;
  while (index != score.result) {
    std::optional<int> user = onlyUserOf(score, index);
    if (!user)
      return false;
    const Step &step = score.steps[*user];
    auto other = [&](size_t first) {
      const Step &operand = score.steps[step.operands[first + (step.operands[first] == index)]];
      return constantOf(operand.term.source);
    };
    if (isa<arith::MaximumFOp>(step.op) && other(0) && !std::isnan(*other(0)))
      value = std::max(value, *other(0));
    else if (isa<arith::SelectOp>(step.op)) {
      if (other(1) != value)
        return false;
    } else if (!(isa<arith::AddFOp>(step.op) && value == -kInfinity) && !matchScaling(step.op)) {
      return false;
    }
    index = *user;
  }
  return value == (pattern.hasSoftmax ? -kInfinity : 0);
}

Band intersect(Band a, Band b) { return {std::max(a.lower, b.lower), std::min(a.upper, b.upper)}; }

/// A score has no weight where `read` is `hiding`, and is left as it is where that is `neutral`.
struct Mask {
  Read read;
  double hiding, neutral;
};

/// The mask that step `index` applies, and the position of the operand that it applies it to.
std::optional<std::pair<Mask, size_t>> maskAt(const Pattern &pattern, int index) {
  const ScoreFunction::Step &step = pattern.score.steps[index];
  auto termAt = [&](size_t position) { return pattern.score.steps[step.operands[position]].term; };
  if (isa_and_nonnull<arith::SelectOp>(step.op) && termAt(0).source) {
    size_t kept = termAt(1).source ? 2 : 1;
    std::optional<double> fill = constantOf(termAt(3 - kept).source);
    if (fill && hidesWeight(pattern, index, *fill))
      return {{{termAt(0), 1.0 * (kept == 2), 1.0 * (kept == 1)}, kept}};
  } else if (isa_and_nonnull<arith::AddFOp>(step.op)) {
    size_t kept = termAt(0).source ? 1 : 0;
    if (termAt(1 - kept).source && hidesWeight(pattern, index, -kInfinity))
      return {{{termAt(1 - kept), -kInfinity, 0}, kept}};
  }
  return std::nullopt;
}

/// Adds the masks that `mask` is made of. Each of them hides a score, whatever the others are.
void addParts(const Domain &domain, const Mask &mask, SmallVector<Mask> &parts, int depth = 4) {
  Operation *op = mask.read.source.getDefiningOp();
  if (!isElementwise(op) || depth == 0)
    return;
  auto operand = [&](unsigned position) {
    return beneathViews(domain, {op->getOperand(position), mask.read.indices});
  };
  SmallVector<Mask, 2> own;
  if (isa<arith::AddFOp>(op) || (isa<arith::AndIOp>(op) && mask.hiding == 0))
    own = {{operand(0), mask.hiding, mask.neutral}, {operand(1), mask.hiding, mask.neutral}};
  else if (isa<arith::SelectOp>(op) && constantOf(operand(2).source) == mask.hiding)
    own = {{operand(0), 0, 1}, {operand(1), mask.hiding, mask.neutral}};
  for (const Mask &part : own) {
    parts.push_back(part);
    addParts(domain, part, parts, depth - 1);
  }
}

} // namespace

double extractScale(Pattern &pattern) {
  double scale = 1;
  for (Read *operand : {&pattern.queries, &pattern.keys}) {
    Read read = beneathViews(pattern.domain, *operand);
    if (std::optional<Scaling> scaling = matchScaling(read.source.getDefiningOp())) {
      scale *= scaling->factor;
      *operand = {read.source.getDefiningOp()->getOperand(scaling->position), read.indices};
    }
  }
  ScoreFunction &score = pattern.score;
  if (std::optional<int> user = onlyUserOf(score, ScoreFunction::kDots))
    if (std::optional<Scaling> scaling = matchScaling(score.steps[*user].op)) {
      scale *= scaling->factor;
      score.replace(*user, ScoreFunction::kDots);
    }
  return scale;
}

Value extractKeyCount(Pattern &pattern) {
  ScoreFunction &score = pattern.score;
  Value count = pattern.weightCount;
  bool isFound = false;
  for (int index : llvm::reverse(llvm::seq(static_cast<int>(score.steps.size())))) {
    const Step &step = score.steps[index];
    if (!isa_and_nonnull<arith::SelectOp>(step.op) || !score.steps[step.operands[0]].isTerm())
      continue;
    Value own = keyCountIn(pattern, score.steps[step.operands[0]].term);
    auto mask = maskAt(pattern, index);
    if (own && (!count || own == count) && (isFound || (mask && mask->second == 1))) {
      count = own;
      isFound = true;
      score.replace(index, step.operands[1]);
    }
  }
  return isFound ? count : Value();
}

Band wholeBand(const Pattern &pattern) {
  return {1 - pattern.domain.extents[pattern.row], pattern.domain.extents[pattern.key] - 1};
}

Visible extractBand(Pattern &pattern, Envelopes &envelopes) {
  ScoreFunction &score = pattern.score;
  Visible visible{wholeBand(pattern)};
  // Tells whether `mask` is of no more use.
  auto narrow = [&](const Mask &mask) {
    if (!visible.reach && mask.hiding == 0 && (visible.reach = reachIn(pattern, mask.read)))
      return true;
    std::optional<Envelope> envelope = envelopes.of(pattern, mask.read, mask.hiding, mask.neutral);
    Band band = envelope ? intersect(visible.band, envelope->band) : visible.band;
    if (!envelope || band.lower > band.upper)
      return false;
    visible.band = band;
    return envelope->isExact;
  };
  for (int index : llvm::seq(static_cast<int>(score.steps.size()))) {
    auto mask = maskAt(pattern, index);
    if (!mask)
      continue;
    if (narrow(mask->first)) {
      score.replace(index, score.steps[index].operands[mask->second]);
      continue;
    }
    SmallVector<Mask> parts;
    addParts(pattern.domain, mask->first, parts);
    for (const Mask &part : parts)
      narrow(part);
  }
  return visible;
}

double slopeOf(const ScoreFunction &score, algebra::Ranges &ranges) {
  SmallVector<double> slopes;
  for (const Step &step : score.steps) {
    auto slope = [&](size_t position) { return slopes[step.operands[position]]; };
    auto range = [&](size_t position) { return ranges.of(step.op->getOperand(position)); };
    auto scaled = [&](size_t position, double factor) {
      return slope(position) == 0 || factor == 0 ? 0 : slope(position) * factor;
    };
    double own = kInfinity;
    if (!step.op)
      own = step.isTerm() ? 0 : 1;
    else if (isa<arith::NegFOp, math::AbsFOp, math::TanhOp, math::SinOp, math::CosOp>(step.op))
      own = slope(0);
    else if (isa<arith::AddFOp, arith::SubFOp>(step.op))
      own = slope(0) + slope(1);
    else if (isa<arith::MaximumFOp, arith::MinimumFOp>(step.op))
      own = std::max(slope(0), slope(1));
    else if (isa<arith::SelectOp>(step.op) && slope(0) == 0)
      own = std::max(slope(1), slope(2));
    else if (isa<arith::MulFOp>(step.op))
      own = scaled(0, range(1).largest()) + scaled(1, range(0).largest());
    else if (isa<arith::DivFOp>(step.op) && slope(1) == 0)
      own = scaled(0, 1 / range(1).smallest);
    slopes.push_back(own);
  }
  return slopes[score.result];
}

} // namespace rx::attention
