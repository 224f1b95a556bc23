#include "rx/Analysis/IndexSimplifier.h"

#include <numeric>

namespace rx {

using llvm::divideFloorSigned;

/// A total order that does not depend on addresses, so that output is reproducible.
static std::strong_ordering compare(AffineExpr a, AffineExpr b) {
  if (a == b)
    return std::strong_ordering::equal;
  if (a.getKind() != b.getKind())
    return b.getKind() <=> a.getKind();
  if (auto binary = dyn_cast<AffineBinaryOpExpr>(a)) {
    auto other = cast<AffineBinaryOpExpr>(b);
    std::strong_ordering order = compare(binary.getLHS(), other.getLHS());
    return order != std::strong_ordering::equal ? order : compare(binary.getRHS(), other.getRHS());
  }
  if (auto dim = dyn_cast<AffineDimExpr>(a))
    return dim.getPosition() <=> cast<AffineDimExpr>(b).getPosition();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(a))
    return symbol.getPosition() <=> cast<AffineSymbolExpr>(b).getPosition();
  return cast<AffineConstantExpr>(a).getValue() <=> cast<AffineConstantExpr>(b).getValue();
}

namespace {
/// `operand <kind> constant`.
struct ByConstant {
  AffineExpr operand;
  int64_t constant = 0;
  explicit operator bool() const { return static_cast<bool>(operand); }
};
} // namespace

static ByConstant match(AffineExpr expr, AffineExprKind kind) {
  if (expr.getKind() != kind)
    return {};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (!constant || (kind != AffineExprKind::Mul && constant.getValue() <= 0))
    return {};
  return {binary.getLHS(), constant.getValue()};
}

static LinearForm single(AffineExpr atom) { return {{{atom, 1}}, 0}; }

LinearForm LinearForm::of(AffineExpr expr) {
  LinearForm form;
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    form.constant = constant.getValue();
  } else if (expr.getKind() == AffineExprKind::Add) {
    form = of(cast<AffineBinaryOpExpr>(expr).getLHS());
    form.add(of(cast<AffineBinaryOpExpr>(expr).getRHS()));
  } else if (ByConstant product = match(expr, AffineExprKind::Mul)) {
    form.add(of(product.operand), product.constant);
  } else {
    form = single(expr);
  }
  return form;
}

void LinearForm::add(const LinearForm &other, int64_t factor) {
  constant += other.constant * factor;
  for (Term term : other.terms) {
    Term *place = llvm::partition_point(
        terms, [&](Term mine) { return std::is_lt(compare(mine.atom, term.atom)); });
    if (place == terms.end() || place->atom != term.atom)
      place = terms.insert(place, {term.atom, 0});
    place->factor += term.factor * factor;
    if (place->factor == 0)
      terms.erase(place);
  }
}

int64_t LinearForm::factorOf(AffineExpr atom) const {
  const Term *found = llvm::find_if(terms, [&](Term term) { return term.atom == atom; });
  return found == terms.end() ? 0 : found->factor;
}

AffineExpr LinearForm::toExpr(MLIRContext *context) const {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (Term term : terms)
    sum = sum + term.atom * term.factor;
  return sum + constant;
}

int64_t nodesOf(ArrayRef<AffineExpr> exprs) {
  int64_t nodes = 0;
  for (AffineExpr expr : exprs)
    expr.walk([&](AffineExpr) { ++nodes; });
  return nodes;
}

IndexSimplifier::IndexSimplifier(MLIRContext *context, ArrayRef<int64_t> extents)
    : context(context) {
  for (int64_t extent : extents)
    addDimension({0, std::max<int64_t>(extent - 1, 0)});
}

AffineExpr IndexSimplifier::addDimension(Interval range) {
  dimensions.push_back(range);
  return getAffineDimExpr(dimensions.size() - 1, context);
}

AffineExpr IndexSimplifier::addSymbol(DimensionAttr dimension) {
  symbols.push_back({dimension.getMin(), dimension.getMax()});
  return getAffineSymbolExpr(symbols.size() - 1, context);
}

Interval IndexSimplifier::rangeOf(const LinearForm &form) {
  Interval sum{form.constant, form.constant};
  for (auto [atom, factor] : form.terms) {
    Interval range = rangeOf(atom);
    sum.min += factor * (factor > 0 ? range.min : range.max);
    sum.max += factor * (factor > 0 ? range.max : range.min);
  }
  return sum;
}

Interval IndexSimplifier::rangeOf(AffineExpr expr) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dimensions[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {constant.getValue(), constant.getValue()};
  if (auto known = ranges.find(expr); known != ranges.end())
    return known->second;

  auto binary = cast<AffineBinaryOpExpr>(expr);
  Interval a = rangeOf(binary.getLHS()), b = rangeOf(binary.getRHS());
  auto corners = [&](auto combine) {
    auto [min, max] = std::minmax({combine(a.min, b.min), combine(a.min, b.max),
                                   combine(a.max, b.min), combine(a.max, b.max)});
    return Interval{min, max};
  };
  // Divisors are positive.
  auto positive = [](int64_t divisor) { return std::max<int64_t>(divisor, 1); };
  Interval range;
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    range = {a.min + b.min, a.max + b.max};
    break;
  case AffineExprKind::Mul:
    range = corners(std::multiplies<int64_t>());
    break;
  case AffineExprKind::FloorDiv:
    range = corners([&](int64_t x, int64_t y) { return divideFloorSigned(x, positive(y)); });
    break;
  case AffineExprKind::CeilDiv:
    range = corners([&](int64_t x, int64_t y) { return llvm::divideCeilSigned(x, positive(y)); });
    break;
  default:
    range = {0, a.min >= 0 ? std::min(a.max, b.max - 1) : b.max - 1};
  }
  return ranges[expr] = range;
}

/// Writes `form` as `high * radix + low` with `0 <= low < radix`, for the largest proper factor
/// `radix` of `divisor` that works. Returns it, or 0.
int64_t IndexSimplifier::splitLowDigit(const LinearForm &form, int64_t divisor, LinearForm &high,
                                       LinearForm &low) {
  SmallVector<int64_t> radixes;
  for (LinearForm::Term term : form.terms) {
    int64_t common = std::gcd(term.factor, divisor);
    for (size_t i = 0, known = radixes.size(); i < known; ++i)
      if (!llvm::is_contained(radixes, std::gcd(radixes[i], common)))
        radixes.push_back(std::gcd(radixes[i], common));
    radixes.push_back(common);
  }
  llvm::sort(radixes, std::greater<>());
  for (int64_t radix : radixes) {
    if (radix == 1 || radix == divisor)
      continue;
    high = low = {};
    for (auto [atom, factor] : form.terms)
      if (factor % radix == 0)
        high.terms.push_back({atom, factor / radix});
      else
        low.terms.push_back({atom, factor});
    low.constant = form.constant;
    Interval range = rangeOf(low);
    high.constant = divideFloorSigned(range.min, radix);
    low.constant -= high.constant * radix;
    if (divideFloorSigned(range.max, radix) == high.constant)
      return radix;
  }
  return 0;
}

/// Moves the multiples of `divisor` out of `form` and returns their quotient.
static LinearForm takeMultiples(LinearForm &form, int64_t divisor) {
  LinearForm quotient;
  llvm::erase_if(form.terms, [&](LinearForm::Term term) {
    if (term.factor % divisor == 0)
      quotient.terms.push_back({term.atom, term.factor / divisor});
    return term.factor % divisor == 0;
  });
  quotient.constant = divideFloorSigned(form.constant, divisor);
  form.constant -= quotient.constant * divisor;
  return quotient;
}

LinearForm IndexSimplifier::divide(const LinearForm &dividend, int64_t divisor) {
  LinearForm rest = dividend, quotient = takeMultiples(rest, divisor), high, low;
  auto plus = [&](const LinearForm &more) {
    quotient.add(more);
    return quotient;
  };
  Interval range = rangeOf(rest);
  if (int64_t only = divideFloorSigned(range.min, divisor);
      only == divideFloorSigned(range.max, divisor))
    return plus({{}, only});
  if (int64_t radix = splitLowDigit(rest, divisor, high, low))
    return plus(divide(high, divisor / radix));

  // (x / a + y) / b = (x + a y) / (a b)
  for (auto [atom, factor] : rest.terms)
    if (ByConstant inner = match(atom, AffineExprKind::FloorDiv); inner && factor == 1) {
      LinearForm operand = normalize(inner.operand);
      operand.add(rest, inner.constant);
      operand.add(single(atom), -inner.constant);
      return plus(divide(operand, inner.constant * divisor));
    }
  if (rest.terms.size() == 1 && rest.terms[0].factor == 1) {
    AffineExpr atom = rest.terms[0].atom;
    // x % (a b) / b = x / b % a
    ByConstant inner = match(atom, AffineExprKind::Mod);
    if (inner && inner.constant % divisor == 0 && rest.constant == 0)
      return plus(remainder(divide(normalize(inner.operand), divisor), inner.constant / divisor));
  }
  return plus(LinearForm::of(rest.toExpr(context).floorDiv(divisor)));
}

LinearForm IndexSimplifier::remainder(const LinearForm &dividend, int64_t divisor) {
  LinearForm rest = dividend, high, low;
  takeMultiples(rest, divisor);
  Interval range = rangeOf(rest);
  if (int64_t only = divideFloorSigned(range.min, divisor);
      only == divideFloorSigned(range.max, divisor)) {
    rest.constant -= only * divisor;
    return rest;
  }
  if (int64_t radix = splitLowDigit(rest, divisor, high, low)) {
    low.add(remainder(high, divisor / radix), radix);
    return low;
  }
  // An inner remainder that only drops multiples of the divisor changes nothing.
  for (auto [atom, factor] : rest.terms) {
    ByConstant inner = match(atom, AffineExprKind::Mod);
    if (inner && inner.constant * factor % divisor == 0) {
      rest.add(single(atom), -factor);
      rest.add(normalize(inner.operand), factor);
      return remainder(rest, divisor);
    }
  }
  return LinearForm::of(rest.toExpr(context) % divisor);
}

/// Joins one pair of neighbouring digits: `x / a * a + x % a` is `x`, and
/// `x / a % b * a + x % a` is `x % (a b)`.
bool IndexSimplifier::joinDigits(LinearForm &sum) {
  for (auto [atom, factor] : sum.terms) {
    ByConstant digit = match(atom, AffineExprKind::Mod);
    if (!digit)
      continue;
    int64_t carry = factor * digit.constant;
    if (llvm::none_of(sum.terms, [&](LinearForm::Term term) { return term.factor == carry; }))
      continue;
    LinearForm whole = normalize(digit.operand), quotient = divide(whole, digit.constant);
    auto join = [&](const LinearForm &upper, const LinearForm &joined) {
      if (upper.terms.empty() || llvm::any_of(upper.terms, [&](LinearForm::Term term) {
            return sum.factorOf(term.atom) != term.factor * carry;
          }))
        return false;
      LinearForm change = joined;
      change.add(single(atom), -1);
      change.add(upper, -digit.constant);
      sum.add(change, factor);
      return true;
    };
    if (join(quotient, whole))
      return true;
    for (LinearForm::Term other : sum.terms) {
      ByConstant upper = match(other.atom, AffineExprKind::Mod);
      if (!upper || other.factor != carry)
        continue;
      LinearForm joined = remainder(whole, digit.constant * upper.constant);
      if (joined.factorOf(atom) == 0 && join(remainder(quotient, upper.constant), joined))
        return true;
    }
  }
  return false;
}

LinearForm IndexSimplifier::normalize(AffineExpr expr) {
  if (auto known = normalized.find(expr); known != normalized.end())
    return known->second;
  LinearForm sum = LinearForm::of(expr);
  for (auto [atom, factor] : std::exchange(sum.terms, {})) {
    LinearForm term = single(atom);
    if (ByConstant quotient = match(atom, AffineExprKind::FloorDiv)) {
      term = divide(normalize(quotient.operand), quotient.constant);
    } else if (ByConstant roundedUp = match(atom, AffineExprKind::CeilDiv)) {
      term = divide(normalize(roundedUp.operand + (roundedUp.constant - 1)), roundedUp.constant);
    } else if (ByConstant digit = match(atom, AffineExprKind::Mod)) {
      term = remainder(normalize(digit.operand), digit.constant);
    } else if (Interval range = rangeOf(atom); range.min == range.max) {
      term = {{}, range.min};
    }
    sum.add(term, factor);
  }
  // Each join removes a digit; the limit guards against one that brings in another.
  for (int joins = 0; joins < 32 && joinDigits(sum);)
    ++joins;
  return normalized[expr] = sum;
}

AffineExpr IndexSimplifier::simplify(AffineExpr expr) { return normalize(expr).toExpr(context); }

Indices IndexSimplifier::simplify(ArrayRef<AffineExpr> exprs) {
  return llvm::map_to_vector<6>(exprs, [&](AffineExpr expr) { return simplify(expr); });
}

Indices IndexSimplifier::apply(AffineMap map, ArrayRef<AffineExpr> indices) {
  return llvm::map_to_vector<6>(
      map.getResults(), [&](AffineExpr expr) { return simplify(expr.replaceDims(indices)); });
}

Indices IndexSimplifier::simplifyGuard(ArrayRef<AffineExpr> guard) {
  Indices conditions;
  for (AffineExpr condition : simplify(guard)) {
    Interval range = rangeOf(condition);
    if (range.max < 0)
      return {getAffineConstantExpr(-1, context)};
    if (range.min < 0 && !llvm::is_contained(conditions, condition))
      conditions.push_back(condition);
  }
  return conditions;
}

} // namespace rx
