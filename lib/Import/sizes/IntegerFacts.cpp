#include "IntegerFacts.h"

namespace rx::import {
namespace {

/// Shape arithmetic is shallow and short. Whatever is not stays unknown.
constexpr int kMostDepth = 96;
constexpr int64_t kMostElements = 2 * kMaxRank;

Fact constantFact(const APInt &value) {
  return {ConstantIntRanges::constant(value), Value(), 0, 0, value.getSExtValue()};
}

/// Element `index` of `tensor`, which is like no other.
Fact newFact(const ConstantIntRanges &range, Value tensor, int64_t index) {
  std::optional<APInt> only = range.getConstantValue();
  return only ? constantFact(*only) : Fact{range, tensor, index, 1, 0};
}

Shape coordinatesOf(int64_t index, ArrayRef<int64_t> shape) {
  Shape coordinates(shape.size());
  for (auto [coordinate, extent] : llvm::zip(llvm::reverse(coordinates), llvm::reverse(shape))) {
    coordinate = index % extent;
    index /= extent;
  }
  return coordinates;
}

int64_t offsetOf(ArrayRef<int64_t> coordinates, ArrayRef<int64_t> shape) {
  int64_t offset = 0;
  for (auto [coordinate, extent] : llvm::zip_equal(coordinates, shape))
    offset = offset * extent + coordinate;
  return offset;
}

/// `a + factor * b` in wrapping 64-bit arithmetic, if that has one base at most.
std::optional<Fact> combine(const ConstantIntRanges &range, const Fact &a, int64_t factor,
                            const Fact &b) {
  if (a.base && b.base && (a.base != b.base || a.index != b.index))
    return std::nullopt;
  auto sum = [&](uint64_t x, uint64_t y) { return static_cast<int64_t>(x + factor * y); };
  const Fact &varying = a.base ? a : b;
  Fact fact{range, varying.base, varying.index, sum(a.scale, b.scale), sum(a.offset, b.offset)};
  return fact.scale == 0 ? constantFact(APInt(64, fact.offset, /*isSigned=*/true)) : fact;
}

std::optional<Fact> deriveLinear(Operation *op, const ConstantIntRanges &range, const Fact &a,
                                 const Fact &b) {
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return combine(range, a, isa<arith::AddIOp>(op) ? 1 : -1, b);
  if (isa<arith::MulIOp>(op) && (a.isConstant() || b.isConstant()))
    return combine(range, constantFact(APInt(64, 0)), (a.isConstant() ? a : b).offset,
                   a.isConstant() ? b : a);
  if (isa<arith::DivSIOp>(op) && b.isConstant() && b.offset == 1)
    return a;
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
    bool isSame = a.follows(b) && a.offset == b.offset;
    if (isSame || a.max() <= b.min())
      return isa<arith::MinSIOp>(op) ? a : b;
    if (b.max() <= a.min())
      return isa<arith::MinSIOp>(op) ? b : a;
  }
  return std::nullopt;
}

std::optional<Formula> formulaIn(const Fact &fact) {
  if (!fact.isConstant())
    return fact.formula;
  return fact.range.smin().getBitWidth() == 1 ? -fact.offset : fact.offset;
}

} // namespace

std::pair<Value, int64_t> originOf(Operation *op, int64_t index) {
  if (auto view = dyn_cast<ViewOp>(op)) {
    Shape at = coordinatesOf(index, shapeOf(view));
    if (!view.getGuard() || *llvm::min_element(view.getGuard()->compose(at)) >= 0)
      return {view.getSource(), offsetOf(view.getMap().compose(at), shapeOf(view.getSource()))};
  }
  if (auto concat = dyn_cast<ConcatOp>(op)) {
    Shape at = coordinatesOf(index, shapeOf(concat));
    for (Value source : concat.getSources()) {
      if (at[concat.getAxis()] < shapeOf(source)[concat.getAxis()])
        return {source, offsetOf(at, shapeOf(source))};
      at[concat.getAxis()] -= shapeOf(source)[concat.getAxis()];
    }
  }
  return {};
}

std::optional<Formula> IntegerFacts::formulaOf(Value tensor, int64_t index) {
  return formulaIn(of(tensor, index));
}

std::optional<Fact> IntegerFacts::factOf(const Formula &formula, Value tensor, int64_t index) {
  if (!host.formulas.isManageable(formula))
    return std::nullopt;
  unsigned bits = elementOf(tensor).getIntOrFloatBitWidth();
  auto [least, most] = host.formulas.rangeOf(formula);
  // Corners may put the product of two truths outside 0 and 1.
  if (bits == 1) {
    least = std::max<int64_t>(least, 0);
    most = std::min<int64_t>(most, 1);
  } else if (!llvm::isIntN(bits, least) || !llvm::isIntN(bits, most)) {
    return std::nullopt;
  }
  bool isSigned = bits > 1;
  Fact fact = newFact(
      ConstantIntRanges::range(APInt(bits, least, isSigned), APInt(bits, most, isSigned), isSigned),
      tensor, index);
  if (!fact.isConstant())
    fact.formula = formula;
  return fact;
}

Fact IntegerFacts::find(Value tensor, int64_t index, int depth) {
  // Not kept, as the ranges of dimensions may yet narrow.
  if (const Formula *formula = host.formulaOf(tensor))
    if (std::optional<Fact> fact = factOf(*formula, tensor, index))
      return *fact;
  if (auto found = facts.find({tensor, index}); found != facts.end())
    return found->second;
  Operation *op = tensor.getDefiningOp();
  std::optional<Fact> derived =
      op && depth < kMostDepth ? derive(op, index, depth + 1) : std::nullopt;
  Fact fact = derived.value_or(newFact(
      ConstantIntRanges::maxRange(elementOf(tensor).getIntOrFloatBitWidth()), tensor, index));
  facts.try_emplace({tensor, index}, fact);
  return fact;
}

std::optional<Fact> IntegerFacts::derive(Operation *op, int64_t index, int depth) {
  Value result = op->getResult(0);
  if (auto uniform = dyn_cast_or_null<IntegerAttr>(splatOf(result)))
    return constantFact(uniform.getValue());
  if (Constants::isShortLiteral(result))
    return constantFact(APInt(64, constants.demand(result).ints[index], /*isSigned=*/true)
                            .trunc(elementOf(result).getIntOrFloatBitWidth()));
  if (auto [source, at] = originOf(op, index); source)
    return find(source, at, depth);
  if (auto view = dyn_cast<ViewOp>(op))
    return constantFact(cast<IntegerAttr>(view.getFillAttr()).getValue());
  if (host.isInUse())
    if (std::optional<Fact> fact = deriveOnHost(op, index, depth))
      return fact;
  if (isElementwise(op) && llvm::none_of(op->getOperands(), isFloat))
    return deriveElementwise(op, index, depth);
  return std::nullopt;
}

std::optional<Fact> IntegerFacts::deriveElementwise(Operation *op, int64_t index, int depth) {
  Value result = op->getResult(0);
  auto in = llvm::map_to_vector(op->getOperands(), [&](Value x) { return find(x, index, depth); });
  if (isa<arith::SelectOp>(op) && in[0].isConstant())
    return in[in[0].offset != 0 ? 1 : 2];
  if (llvm::any_of(in, std::mem_fn(&Fact::formula)) && llvm::all_of(in, formulaIn))
    if (std::optional<Formula> formula = deriveFormula(
            op, llvm::map_to_vector(in, [](const Fact &fact) { return *formulaIn(fact); })))
      if (std::optional<Fact> fact = factOf(*formula, result, index))
        return fact;
  if (isa<arith::SelectOp>(op))
    return newFact(in[1].range.rangeUnion(in[2].range), result, index);

  auto inferring = dyn_cast<InferIntRangeInterface>(op);
  if (!inferring)
    return std::nullopt;
  auto range = ConstantIntRanges::maxRange(elementOf(result).getIntOrFloatBitWidth());
  inferring.inferResultRanges(llvm::map_to_vector(in, [](const Fact &fact) { return fact.range; }),
                              [&](Value, const ConstantIntRanges &found) { range = found; });
  Fact fact = newFact(range, result, index);
  if (fact.isConstant())
    return fact;
  if (isa<arith::ExtSIOp, arith::TruncIOp>(op) &&
      llvm::isIntN(range.smin().getBitWidth(), in[0].min()) &&
      llvm::isIntN(range.smin().getBitWidth(), in[0].max()))
    return Fact{range, in[0].base, in[0].index, in[0].scale, in[0].offset};
  if (in.size() == 2 && elementOf(result).isInteger(64))
    return deriveLinear(op, range, in[0], in[1]).value_or(fact);
  return fact;
}

void IntegerFacts::confine(Value scalar, int64_t most) {
  hasConfined = true;
  Fact fact = of(scalar);
  fact.range =
      fact.range.intersection(ConstantIntRanges::fromSigned(APInt(64, 0), APInt(64, most)));
  facts.insert_or_assign({scalar, 0}, fact);
}

Value IntegerFacts::settle(Arithmetic &b, Value value, StringRef name, bool isUnsigned) {
  if ((!hasConfined && !host.isInUse()) || isFloat(value) || countOf(value) > kMostElements ||
      Constants::isShortLiteral(value))
    return value;
  reference::Tensor tensor{typeOf(value)};
  // Going on past a formula keeps the search shallow for the nodes that follow.
  for (int64_t index : llvm::seq(countOf(value))) {
    std::optional<Formula> formula = formulaOf(value, index);
    if (!formula)
      return value;
    if (std::optional<int64_t> only = formula->constant())
      tensor.ints.push_back(*only);
  }
  return std::ssize(tensor.ints) == countOf(value) ? constants.make(b, tensor, name, isUnsigned)
                                                   : value;
}

} // namespace rx::import
