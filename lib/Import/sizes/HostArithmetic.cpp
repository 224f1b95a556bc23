// The part of `IntegerFacts` that turns ops on the host's sizes into formulas.

#include "IntegerFacts.h"

#include "llvm/ADT/TypeSwitch.h"

namespace rx::import {

/// Division as `arith.divsi` does it.
static Formula truncated(Formulas &formulas, const Formula &a, const Formula &divisor) {
  return formulas.quotient(formulas.max(a, 0), divisor) -
         formulas.quotient(formulas.max(a * -1, 0), divisor);
}

static Formula compare(Formulas &formulas, arith::CmpIPredicate predicate, const Formula &a,
                       const Formula &b) {
  using enum arith::CmpIPredicate;
  if (predicate == eq || predicate == ne)
    return predicate == eq ? formulas.isEqual(a, b) : 1 - formulas.isEqual(a, b);
  bool isStrict = llvm::is_contained({slt, ult, sgt, ugt}, predicate);
  bool isLess = llvm::is_contained({slt, ult, sle, ule}, predicate);
  return formulas.isAtLeast(isLess ? b : a, (isLess ? a : b) + (isStrict ? 1 : 0));
}

std::optional<Formula> IntegerFacts::deriveFormula(Operation *op, ArrayRef<Formula> in) {
  using Result = std::optional<Formula>;
  Formulas &formulas = host.formulas;
  const Formula &a = in.front(), &b = in.back();
  // The older rules settle what exporters write for an open end.
  if (!llvm::all_of(in, [&](const Formula &x) { return formulas.isManageable(x); }))
    return std::nullopt;
  auto when = [](bool holds, auto make) { return holds ? Result(make()) : std::nullopt; };
  if (isa<arith::SelectOp>(op))
    return when(formulas.magnitudeOf(a) * formulas.magnitudeOf(in[1] - b) <= 0x1p56,
                [&] { return b + a * (in[1] - b); });
  bool canMultiply = formulas.magnitudeOf(a) * formulas.magnitudeOf(b) <= 0x1p56;
  if (elementOf(op->getOperand(0)).isInteger(1))
    return llvm::TypeSwitch<Operation *, Result>(op)
        .Case([&](arith::AndIOp) { return when(canMultiply, [&] { return a * b; }); })
        .Case([&](arith::OrIOp) { return when(canMultiply, [&] { return a + b - a * b; }); })
        .Case([&](arith::XOrIOp) { return when(canMultiply, [&] { return a + b - a * b * 2; }); })
        .Case([&](arith::ExtUIOp) { return a; })
        .Default(std::nullopt);

  bool isNatural = formulas.rangeOf(a).min >= 0 && formulas.rangeOf(b).min >= 0;
  bool canDivide = canMultiply && formulas.rangeOf(b).min > 0;
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::AddIOp) { return a + b; })
      .Case([&](arith::SubIOp) { return a - b; })
      .Case([&](arith::MulIOp) { return when(canMultiply, [&] { return a * b; }); })
      .Case([&](arith::DivSIOp) {
        return when(canDivide, [&] { return truncated(formulas, a, b); });
      })
      .Case([&](arith::RemSIOp) {
        return when(canDivide, [&] { return a - truncated(formulas, a, b) * b; });
      })
      .Case([&](arith::MinSIOp) { return formulas.min(a, b); })
      .Case([&](arith::MaxSIOp) { return formulas.max(a, b); })
      .Case([&](math::AbsIOp) { return formulas.max(a, a * -1); })
      .Case<arith::ExtSIOp, arith::TruncIOp>([&](Operation *conversion) {
        return when(!elementOf(conversion->getResult(0)).isInteger(1), [&] { return a; });
      })
      .Case([&](arith::CmpIOp comparison) {
        return when(isNatural || comparison.getPredicate() < arith::CmpIPredicate::ult,
                    [&] { return compare(formulas, comparison.getPredicate(), a, b); });
      })
      .Default(std::nullopt);
}

std::optional<Fact> IntegerFacts::deriveOnHost(Operation *op, int64_t index, int depth) {
  Value result = op->getResult(0);
  if (auto gather = dyn_cast<GatherOp>(op)) {
    int64_t extent = shapeOf(gather.getSource()).back();
    Fact pick = find(gather.getIndices(), index, depth);
    if (pick.isConstant() && -extent <= pick.offset && pick.offset < extent)
      return find(gather.getSource(), index * extent + llvm::mod(pick.offset, extent), depth);
  }
  if (auto reduce = dyn_cast<ReduceOp>(op); reduce && countOf(result) == 1 &&
                                            reduce.getKind() == Combiner::Mul &&
                                            countOf(reduce.getSource()) <= kMaxRank) {
    Formula product = 1;
    for (int64_t at : llvm::seq(countOf(reduce.getSource()))) {
      Fact factor = find(reduce.getSource(), at, depth);
      Formula next = factor.formula.value_or(factor.offset);
      if ((!factor.isConstant() && !factor.formula) || !host.formulas.isManageable(product) ||
          host.formulas.magnitudeOf(product) * host.formulas.magnitudeOf(next) > 0x1p56)
        return std::nullopt;
      product = product * next;
    }
    return factOf(product, result, index);
  }
  if (int steps = 64; isa<arith::FPToSIOp>(op))
    if (std::optional<Ratio> ratio = findRatio(op->getOperand(0), index, depth, steps))
      return factOf(truncated(host.formulas, ratio->numerator, ratio->denominator), result, index);
  return std::nullopt;
}

std::optional<IntegerFacts::Ratio> IntegerFacts::findRatio(Value tensor, int64_t index, int depth,
                                                           int &steps) {
  // Small enough that fp32 holds it, and that a rounded quotient stays short of the next integer.
  auto exact = [&](const Formula &numerator, int64_t denominator) {
    bool fits = bytesOf(elementOf(tensor)) >= 4 && host.formulas.isManageable(numerator) &&
                host.formulas.magnitudeOf(numerator) <= 0x1p23 && denominator <= 1 << 23;
    return fits ? std::optional(Ratio{numerator, denominator}) : std::nullopt;
  };
  Operation *op = tensor.getDefiningOp();
  if (!op || --steps < 0)
    return std::nullopt;
  if (Constants::isShortLiteral(tensor)) {
    double number = constants.demand(tensor).floats[index];
    for (int64_t denominator = 1; denominator <= 1 << 10; denominator *= 2, number *= 2)
      if (std::abs(number) <= 0x1p23 && number == std::trunc(number))
        return exact(static_cast<int64_t>(number), denominator);
    return std::nullopt;
  }
  if (auto [source, at] = originOf(op, index); source)
    return findRatio(source, at, depth, steps);
  if (isa<arith::SIToFPOp>(op)) {
    Fact whole = find(op->getOperand(0), index, depth);
    return whole.isConstant() || whole.formula ? exact(whole.formula.value_or(whole.offset), 1)
                                               : std::nullopt;
  }
  if (!isa<math::FloorOp, math::CeilOp, arith::ExtFOp, arith::AddFOp, arith::SubFOp, arith::MulFOp,
           arith::DivFOp>(op))
    return std::nullopt;
  SmallVector<Ratio, 2> in;
  for (Value operand : op->getOperands()) {
    std::optional<Ratio> ratio = findRatio(operand, index, depth, steps);
    if (!ratio)
      return std::nullopt;
    in.push_back(*ratio);
  }
  auto [a, p] = in.front();
  auto [b, q] = in.back();
  if (isa<math::FloorOp, math::CeilOp>(op))
    return exact(host.formulas.quotient(a + (isa<math::CeilOp>(op) ? p - 1 : 0), p), 1);
  if (isa<arith::ExtFOp>(op))
    return in.front();
  if (!llvm::isPowerOf2_64(p) || !llvm::isPowerOf2_64(q))
    return std::nullopt;
  if (isa<arith::MulFOp>(op))
    return exact(a * b, p * q);
  if (isa<arith::DivFOp>(op))
    return b.constant().value_or(0) > 0 ? exact(a * q, p * *b.constant()) : std::nullopt;
  return exact(a * q + b * (isa<arith::AddFOp>(op) ? p : -p), p * q);
}

void IntegerFacts::replaceHostArithmetic(func::FuncOp main) {
  if (!host.isInUse())
    return;
  SmallVector<std::pair<Value, Formula>> known;
  main.walk([&](Operation *op) {
    if (op->getNumResults() != 1 || op->getNumOperands() == 0 || op->getNumRegions() > 0)
      return;
    Value x = op->getResult(0);
    bool isPlaced = isa<ViewOp>(op) && host.formulaOf(op->getOperand(0));
    if (!isPlaced && elementOf(x).isInteger(64) && countOf(x) == 1)
      if (std::optional<Formula> formula = formulaOf(x))
        known.emplace_back(x, *formula);
  });
  for (auto &[x, formula] : known) {
    Arithmetic b(x.getDefiningOp());
    x.replaceAllUsesWith(b.reshape(host.scalarOf(b, formula), shapeOf(x)));
  }
}

} // namespace rx::import
