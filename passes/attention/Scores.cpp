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

Band wholeBand(const Pattern &pattern) {
  return {1 - pattern.domain.extents[pattern.row], pattern.domain.extents[pattern.key] - 1};
}

Band intersect(Band a, Band b) { return {std::max(a.lower, b.lower), std::min(a.upper, b.upper)}; }

/// One addend that is -inf hides a score, whatever the others are.
std::optional<Envelope> envelopeOfSum(const Pattern &pattern, Envelopes &envelopes,
                                      const Read &bias, int depth = 4) {
  auto sum = bias.source.getDefiningOp<arith::AddFOp>();
  if (!sum || depth == 0)
    return envelopes.of(pattern, bias, -kInfinity, 0);
  Band band = wholeBand(pattern);
  for (Value addend : sum->getOperands())
    if (auto part = envelopeOfSum(pattern, envelopes,
                                  beneathViews(pattern.domain, {addend, bias.indices}), depth - 1))
      band = intersect(band, part->band);
  return Envelope{band, false};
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

Band extractBand(Pattern &pattern, Envelopes &envelopes) {
  ScoreFunction &score = pattern.score;
  Band band = wholeBand(pattern);
  for (int index : llvm::seq(static_cast<int>(score.steps.size()))) {
    const Step &step = score.steps[index];
    auto termAt = [&](size_t position) { return score.steps[step.operands[position]].term; };
    std::optional<Envelope> envelope;
    size_t kept = 0;
    if (isa_and_nonnull<arith::SelectOp>(step.op) && termAt(0).source) {
      kept = termAt(1).source ? 2 : 1;
      std::optional<double> fill = constantOf(termAt(3 - kept).source);
      if (fill && hidesWeight(pattern, index, *fill))
        envelope = envelopes.of(pattern, termAt(0), kept == 2, kept == 1);
    } else if (isa_and_nonnull<arith::AddFOp>(step.op)) {
      kept = termAt(0).source ? 1 : 0;
      if (termAt(1 - kept).source && hidesWeight(pattern, index, -kInfinity))
        envelope = envelopeOfSum(pattern, envelopes, termAt(1 - kept));
    }
    Band narrower = envelope ? intersect(band, envelope->band) : band;
    if (!envelope || narrower.lower > narrower.upper)
      continue;
    band = narrower;
    if (envelope->isExact)
      score.replace(index, step.operands[kept]);
  }
  return band;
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
