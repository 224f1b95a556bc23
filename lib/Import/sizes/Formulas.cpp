#include "Formulas.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace rx::import {

using llvm::divideFloorSigned;

/// Where a range is found by trying sizes, there are at most this many.
constexpr int64_t kMostPoints = 4096;

void Formula::add(const Monomial &monomial, int64_t factor) {
  if ((terms[monomial] += factor) == 0)
    terms.erase(monomial);
}

std::optional<int64_t> Formula::constant() const {
  if (terms.empty())
    return 0;
  return terms.rbegin()->first.empty() ? std::optional(terms.begin()->second) : std::nullopt;
}

Formula operator+(Formula a, const Formula &b) {
  for (const auto &[monomial, factor] : b.terms)
    a.add(monomial, factor);
  return a;
}

Formula operator*(const Formula &a, const Formula &b) {
  Formula product;
  for (const auto &[left, leftFactor] : a.terms)
    for (const auto &[right, rightFactor] : b.terms) {
      Formula::Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both));
      product.add(both, leftFactor * rightFactor);
    }
  return product;
}

std::optional<Formula> Formula::dividedBy(const Formula &divisor) const {
  constexpr size_t kMostSteps = 64;
  auto leadOf = [](const Formula &formula) {
    return *std::ranges::max_element(formula.terms, {}, [](const auto &term) {
      return std::pair(term.first.size(), term.first);
    });
  };
  if (divisor.terms.empty())
    return std::nullopt;
  auto [lead, leadFactor] = leadOf(divisor);
  Formula rest = *this, quotient;
  while (!rest.terms.empty()) {
    auto [monomial, factor] = leadOf(rest);
    if (factor % leadFactor != 0 || !std::ranges::includes(monomial, lead) ||
        quotient.terms.size() == kMostSteps)
      return std::nullopt;
    for (int64_t other : llvm::make_second_range(divisor.terms))
      if (int64_t product = 0;
          llvm::MulOverflow(factor / leadFactor, other, product) || !llvm::isInt<56>(product))
        return std::nullopt;
    Monomial others;
    std::ranges::set_difference(monomial, lead, std::back_inserter(others));
    quotient.add(others, factor / leadFactor);
    rest = rest - Formula(others, factor / leadFactor) * divisor;
  }
  return quotient;
}

Formula Formulas::dimension(DimensionAttr dimension) {
  auto position = static_cast<unsigned>(llvm::find(dimensions, dimension) - dimensions.begin());
  if (position == dimensions.size()) {
    dimensions.push_back(dimension);
    dimensionAtoms.push_back(atoms.size());
    atoms.push_back({.kind = Kind::Dimension,
                     .range = {dimension.getMin(), dimension.getMax()},
                     .expr = intervals.addSymbol(dimension),
                     .dimensions = {position}});
  }
  return {{dimensionAtoms[position]}, 1};
}

Formula Formulas::atom(Kind kind, const Formula &operand, const Formula &divisor) {
  if (auto found = numbers.find({kind, operand, divisor}); found != numbers.end())
    return {{found->second}, 1};
  Interval x = rangeOf(operand), y = rangeOf(divisor);
  Atom made{kind, operand, divisor};
  if (kind == Kind::Quotient) {
    made.range = {divideFloorSigned(x.min, x.min < 0 ? y.min : y.max),
                  divideFloorSigned(x.max, x.max < 0 ? y.max : y.min)};
    if (made.range.min == made.range.max)
      return made.range.min;
    made.expr = exprOf(operand).floorDiv(exprWithin(divisor, y));
  } else {
    // An affine expression cannot compare, but this quotient is 0 below zero and 1 from there on.
    int64_t span = std::max(-x.min, x.max + 1);
    made.range = {0, kind == Kind::Step ? 1 : x.max};
    made.expr = ((exprWithin(operand, x) + span).floorDiv(span));
    if (kind == Kind::Ramp)
      made.expr = made.expr * (exprOf(operand) % (x.max + 1));
  }
  for (const Formula *part : {&operand, &divisor})
    for (const Formula::Monomial &monomial : llvm::make_first_range(part->terms))
      for (unsigned inner : monomial) {
        made.nodes += (atoms[inner].nodes + 1) * (kind == Kind::Ramp ? 2 : 1);
        made.depth = std::max(made.depth, atoms[inner].depth + 1);
        for (unsigned position : atoms[inner].dimensions)
          if (!llvm::is_contained(made.dimensions, position))
            made.dimensions.push_back(position);
      }
  numbers[{kind, operand, divisor}] = atoms.size();
  atoms.push_back(std::move(made));
  return {{static_cast<unsigned>(atoms.size() - 1)}, 1};
}

Formula Formulas::quotient(const Formula &dividend, const Formula &divisor) {
  std::optional<int64_t> fixed = divisor.constant();
  if (!fixed) {
    std::optional<Formula> exact = dividend.dividedBy(divisor);
    return exact ? *exact : atom(Kind::Quotient, dividend, divisor);
  }
  // Multiples of the divisor leave, and what stays is reduced to lowest terms.
  Formula whole, rest;
  int64_t common = *fixed;
  for (const auto &[monomial, factor] : dividend.terms) {
    int64_t times =
        monomial.empty() || factor % *fixed == 0 ? divideFloorSigned(factor, *fixed) : 0;
    whole.add(monomial, times);
    rest.add(monomial, factor - times * *fixed);
    common = monomial.empty() ? common : std::gcd(common, factor);
  }
  if (rest.constant())
    return whole;
  Formula reduced;
  for (const auto &[monomial, factor] : rest.terms)
    reduced.add(monomial, divideFloorSigned(factor, common));
  int64_t by = *fixed / common;

  // (x / a + y) / b = (x + a y) / (a b)
  for (const auto &[monomial, factor] : reduced.terms) {
    if (monomial.size() != 1 || factor != 1 || atoms[monomial[0]].kind != Kind::Quotient)
      continue;
    Atom inner = atoms[monomial[0]];
    auto first = static_cast<double>(inner.divisor.constant().value_or(0));
    if (first > 0 && first * (magnitudeOf(reduced) + static_cast<double>(by)) < 0x1p50)
      return whole + quotient(inner.operand + (reduced - Formula(monomial, 1)) * inner.divisor,
                              inner.divisor * by);
  }
  return whole + atom(Kind::Quotient, reduced, by);
}

Formula Formulas::isAtLeast(const Formula &a, const Formula &b) {
  Interval range = rangeOf(a - b);
  if (range.min >= 0 || range.max < 0)
    return range.min >= 0 ? 1 : 0;
  return range.min == -1 && range.max == 0 ? a - b + 1 : atom(Kind::Step, a - b);
}

Formula Formulas::max(const Formula &a, const Formula &b) {
  Interval range = rangeOf(a - b);
  if (range.min >= 0 || range.max <= 0)
    return range.min >= 0 ? a : b;
  // Either order of the operands gives one formula.
  return a < b ? a + atom(Kind::Ramp, b - a) : b + atom(Kind::Ramp, a - b);
}

Formula Formulas::min(const Formula &a, const Formula &b) {
  Interval range = rangeOf(a - b);
  if (range.min >= 0 || range.max <= 0)
    return range.min >= 0 ? b : a;
  return a < b ? a - atom(Kind::Ramp, a - b) : b - atom(Kind::Ramp, b - a);
}

SmallVector<unsigned, 2> Formulas::dimensionsOf(const Formula &formula) const {
  llvm::SmallSetVector<unsigned, 2> named;
  for (const Formula::Monomial &monomial : llvm::make_first_range(formula.terms))
    for (unsigned number : monomial)
      named.insert_range(atoms[number].dimensions);
  return named.takeVector();
}

int64_t Formulas::evaluate(const Formula &formula, ArrayRef<int64_t> sizes) const {
  int64_t sum = 0;
  for (const auto &[monomial, factor] : formula.terms) {
    int64_t product = factor;
    for (unsigned number : monomial) {
      const Atom &atom = atoms[number];
      int64_t x = evaluate(atom.operand, sizes);
      product *= atom.kind == Kind::Dimension  ? sizes[atom.dimensions.front()]
                 : atom.kind == Kind::Quotient ? divideFloorSigned(x, evaluate(atom.divisor, sizes))
                 : atom.kind == Kind::Ramp     ? std::max<int64_t>(x, 0)
                                               : int64_t{x >= 0};
    }
    sum += product;
  }
  return sum;
}

/// Takes the atoms as independent, and each power as a product of different ones. The extremes of
/// such a polynomial lie at corners.
Interval Formulas::rangeAtCorners(const Formula &formula) const {
  constexpr size_t kMostVariables = 8;
  auto variableAt = [](const Formula::Monomial &monomial, size_t index) {
    return std::pair(monomial[index],
                     llvm::count(ArrayRef(monomial).take_front(index), monomial[index]));
  };
  std::map<std::pair<unsigned, ptrdiff_t>, size_t> variables;
  for (const Formula::Monomial &monomial : llvm::make_first_range(formula.terms))
    for (size_t index : llvm::seq(monomial.size()))
      variables.try_emplace(variableAt(monomial, index), variables.size());
  Interval range{INT64_MAX, INT64_MIN};
  for (unsigned corner : llvm::seq(1U << std::min(variables.size(), kMostVariables))) {
    Interval sum;
    for (const auto &[monomial, factor] : formula.terms) {
      Interval product{factor, factor};
      for (size_t index : llvm::seq(monomial.size())) {
        Interval own = atoms[monomial[index]].range;
        // Any further variables keep their whole ranges.
        if (size_t bit = variables.at(variableAt(monomial, index)); bit < kMostVariables)
          own.min = own.max = (corner >> bit & 1) != 0 ? own.max : own.min;
        std::tie(product.min, product.max) =
            std::minmax({product.min * own.min, product.min * own.max, product.max * own.min,
                         product.max * own.max});
      }
      sum = {sum.min + product.min, sum.max + product.max};
    }
    range = {std::min(range.min, sum.min), std::max(range.max, sum.max)};
  }
  return range;
}

std::optional<Interval> Formulas::rangeAtAllPoints(const Formula &formula) const {
  SmallVector<unsigned, 2> named = dimensionsOf(formula);
  auto countOf = [&](unsigned position) {
    Interval range = atoms[dimensionAtoms[position]].range;
    return range.max - range.min + 1;
  };
  int64_t points = 1;
  for (unsigned position : named)
    if ((points *= countOf(position)) > kMostPoints)
      return std::nullopt;
  Interval range{INT64_MAX, INT64_MIN};
  SmallVector<int64_t> sizes(dimensions.size());
  for (int64_t point : llvm::seq(points)) {
    for (unsigned position : named) {
      sizes[position] = atoms[dimensionAtoms[position]].range.min + point % countOf(position);
      point /= countOf(position);
    }
    int64_t value = evaluate(formula, sizes);
    range = {std::min(range.min, value), std::max(range.max, value)};
  }
  return range;
}

Interval Formulas::rangeOf(const Formula &formula) {
  if (std::optional<int64_t> only = formula.constant())
    return {*only, *only};
  if (auto found = ranges.find(formula); found != ranges.end())
    return found->second;
  // Corners are all that matter unless two atoms share a dimension.
  size_t mentions = 0;
  for (const Formula::Monomial &monomial : llvm::make_first_range(formula.terms))
    for (unsigned number : monomial)
      mentions += atoms[number].dimensions.size();
  std::optional<Interval> exact =
      mentions > dimensionsOf(formula).size() ? rangeAtAllPoints(formula) : std::nullopt;
  Interval range = exact ? *exact : rangeAtCorners(formula);
  if (auto ceiling = ceilings.find(formula); ceiling != ceilings.end())
    range.max = std::min(range.max, ceiling->second);
  return ranges[formula] = range;
}

double Formulas::magnitudeOf(const Formula &formula) const {
  double sum = 0;
  for (const auto &[monomial, factor] : formula.terms) {
    double product = std::abs(static_cast<double>(factor));
    for (unsigned number : monomial)
      product *= static_cast<double>(
          std::max({-atoms[number].range.min, atoms[number].range.max, int64_t{1}}));
    sum += product;
  }
  return sum;
}

bool Formulas::isManageable(const Formula &formula) const {
  constexpr int64_t kMostNodes = 256, kMostDepth = 6;
  int64_t nodes = 0;
  for (const Formula::Monomial &monomial : llvm::make_first_range(formula.terms))
    for (unsigned number : monomial)
      nodes += atoms[number].depth <= kMostDepth ? atoms[number].nodes + 1 : kMostNodes + 1;
  return nodes <= kMostNodes && magnitudeOf(formula) <= 0x1p56;
}

void Formulas::assumeAtMost(const Formula &formula, int64_t most) {
  ceilings[formula] = std::min(most, rangeOf(formula).max);
  ranges.erase(formula);
}

void Formulas::assume(const Formula &truth) {
  SmallVector<unsigned, 2> named = dimensionsOf(truth);
  if (named.size() != 1)
    return;
  Interval &range = atoms[dimensionAtoms[named.front()]].range;
  SmallVector<int64_t> sizes(dimensions.size(), range.min);
  int64_t &least = sizes[named.front()];
  while (least < std::min(range.max - 1, range.min + kMostPoints) && evaluate(truth, sizes) == 0)
    ++least;
  if (std::exchange(range.min, least) == least)
    return;
  ranges.clear();
  for (auto [number, atom] : llvm::enumerate(atoms))
    if (atom.kind == Kind::Quotient && atom.divisor.constant())
      atom.range.min = std::max(atom.range.min, divideFloorSigned(rangeAtCorners(atom.operand).min,
                                                                  rangeOf(atom.divisor).min));
}

AffineExpr Formulas::exprOf(const Formula &formula) const {
  AffineExpr sum = getAffineConstantExpr(0, context);
  // The constant comes first among the terms, but reads better last.
  for (bool isConstant : {false, true})
    for (const auto &[monomial, factor] : formula.terms) {
      if (monomial.empty() != isConstant)
        continue;
      AffineExpr product = getAffineConstantExpr(1, context);
      for (unsigned number : monomial)
        product = product * atoms[number].expr;
      sum = sum + product * factor;
    }
  return sum;
}

AffineExpr Formulas::exprWithin(const Formula &formula, Interval range) {
  AffineExpr expr = exprOf(formula);
  Interval found = intervals.rangeOf(expr);
  if (found.min >= range.min && found.max <= range.max)
    return expr;
  return exprOf(formula - range.min) % (range.max - range.min + 1) + range.min;
}

ExtentsAttr Formulas::attributeOfExprs(ArrayRef<AffineExpr> exprs) const {
  AffineMap map = AffineMap::get(0, dimensions.size(), exprs, context);
  SmallVector<DimensionAttr> named;
  for (auto [position, dimension] : llvm::enumerate(dimensions))
    if (map.isFunctionOfSymbol(position))
      named.push_back(dimension);
  return ExtentsAttr::get(context, AffineMapAttr::get(compressUnusedSymbols(map)), named);
}

ExtentsAttr Formulas::attributeOf(ArrayRef<Formula> formulas) const {
  return attributeOfExprs(
      llvm::map_to_vector(formulas, [&](const Formula &formula) { return exprOf(formula); }));
}

ExtentsAttr Formulas::shapeAttributeOf(ArrayRef<Formula> sizes) {
  return attributeOfExprs(llvm::map_to_vector(sizes, [&](const Formula &size) {
    return exprWithin(size, {0, std::max<int64_t>(rangeOf(size).max, 0)});
  }));
}

std::string Formulas::describe(const Formula &formula) const {
  auto grouped = [&](const Formula &part) {
    return part.terms.size() > 1 ? "(" + describe(part) + ")" : describe(part);
  };
  auto describeAtom = [&](unsigned number) -> std::string {
    const Atom &atom = atoms[number];
    if (atom.kind == Kind::Dimension)
      return dimensions[atom.dimensions.front()].getName().str();
    if (atom.kind == Kind::Quotient)
      return "(" + grouped(atom.operand) + " // " + grouped(atom.divisor) + ")";
    return llvm::formatv(atom.kind == Kind::Ramp ? "max({0}, 0)" : "({0} >= 0)",
                         describe(atom.operand));
  };
  std::string text;
  for (const auto &[monomial, factor] : llvm::reverse(formula.terms)) {
    auto parts = llvm::map_to_vector(monomial, describeAtom);
    if (parts.empty() || std::abs(factor) != 1)
      parts.insert(parts.begin(), std::to_string(std::abs(factor)));
    if (!text.empty() || factor < 0)
      text += text.empty() ? "-" : factor < 0 ? " - " : " + ";
    text += llvm::join(parts, " * ");
  }
  return text.empty() ? "0" : text;
}

} // namespace rx::import
