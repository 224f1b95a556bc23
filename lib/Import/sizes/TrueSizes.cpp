#include "TrueSizes.h"

namespace rx::import {

int64_t Size::extent() const {
  if (!digits.empty())
    return countOf(extentsOf(digits));
  return value ? std::max<int64_t>(bound, 2) : bound;
}

Shape extentsOf(ArrayRef<Size> sizes) {
  return llvm::map_to_vector<6>(sizes, [](const Size &size) { return size.extent(); });
}

Value cropOrPad(Arithmetic &b, Value x, ArrayRef<int64_t> shape) {
  if (countOf(x) == 0)
    return b.view(b.splat({}, b.getZeroAttr(elementOf(x))), shape, {});
  Indices at = b.dims(rankOf(x)), guard;
  for (auto [index, extent, wanted] : llvm::zip_equal(at, shapeOf(x), shape))
    if (wanted > extent)
      guard.push_back(extent - 1 - index);
  return b.view(x, shape, at, guard);
}

Value maskFrom(Arithmetic &b, Value x, int64_t axis, Value size, TypedAttr fill) {
  Value inside = b.less(b.positions(shapeOf(x), axis), size);
  return b.select(inside, x, b.splat(shapeOf(x), fill));
}

Value maskPadding(Arithmetic &b, Value x, int64_t axis, const Size &size, TypedAttr fill) {
  if (size.digits.empty())
    return size.value ? maskFrom(b, x, axis, size.value, fill) : x;
  for (auto [digit, index] :
       llvm::zip_equal(size.digits, delinearize(b.dim(axis), extentsOf(size.digits))))
    if (digit.value) {
      Value inside = b.less(b.view(b.positions(digit.extent(), 0), shapeOf(x), index), digit.value);
      x = b.select(inside, x, b.splat(shapeOf(x), fill));
    }
  return x;
}

Value checked(Arithmetic &b, Value value, Value holds, const Twine &meaning) {
  Value index = b.select(holds, b.splatLike(value, 0), 1);
  Value picked = b.take(b.reshape(value, 1), 0, index);
  picked.getDefiningOp()->setAttr(kCheckAttr, b.getStringAttr(meaning));
  return picked;
}

Sizes TrueSizes::of(Value x) const {
  auto found = sizes.find(x);
  return found == sizes.end() ? Sizes(shapeOf(x).begin(), shapeOf(x).end()) : found->second;
}

bool TrueSizes::hasDigits(Value x) const {
  return isBounded(x) &&
         llvm::any_of(sizes.at(x), [](const Size &size) { return !size.digits.empty(); });
}

Value TrueSizes::own(Value x, ArrayRef<Size> own) {
  requireShape(shapeOf(x));
  if (llvm::any_of(own, std::mem_fn(&Size::value))) {
    sizes[x] = Sizes(own);
    // Its padding is no part of its value.
    constants.seal(x);
  }
  return x;
}

Value TrueSizes::give(Arithmetic &b, Value x, ArrayRef<Size> wanted) {
  Shape shape = extentsOf(wanted);
  requireShape(shape);
  return ArrayRef<Size>(of(x)) == wanted ? x : own(cropOrPad(b, x, shape), wanted);
}

Value TrueSizes::give(Arithmetic &b, Value x, int64_t axis, const Size &size) {
  Sizes wanted = of(x);
  wanted[axis] = size;
  return give(b, x, wanted);
}

Value TrueSizes::giveRanged(Arithmetic &b, Value x, ArrayRef<Formula> wanted) {
  Sizes ranged;
  for (auto [size, extent] : llvm::zip_equal(wanted, shapeOf(x)))
    ranged.push_back(within(host.scalarOf(b, size), extent));
  return shapeOf(x) == ArrayRef(extentsOf(ranged)) ? own(x, ranged) : give(b, x, ranged);
}

Value TrueSizes::mask(Arithmetic &b, Value x, TypedAttr fill) const {
  for (auto [axis, size] : llvm::enumerate(of(x)))
    x = maskPadding(b, x, static_cast<int64_t>(axis), size, fill);
  return x;
}

Size TrueSizes::within(Value scalar, int64_t bound) {
  Fact fact = facts.of(scalar);
  if (fact.formula) {
    // The ranges of dimensions may have narrowed since the fact was found.
    Interval range = host.formulas.rangeOf(*fact.formula);
    bound = std::clamp<int64_t>(range.max, 0, bound);
    return bound == 0 || range.min == range.max ? bound
                                                : Size(bound, host.argumentFor(*fact.formula));
  }
  if (!fact.isConstant() && constants.isKnown(scalar))
    return constants.demand(scalar).ints[0];
  bound = std::clamp<int64_t>(fact.max(), 0, bound);
  if (fact.isConstant() || bound == 0)
    return bound;
  // A size that went through a shape and back is the one that it was.
  if (fact.scale == 1 && fact.offset == 0 && fact.base.getType() == scalar.getType())
    scalar = fact.base;
  facts.confine(scalar, bound);
  constants.seal(scalar);
  return {bound, scalar};
}

Size TrueSizes::computed(Node &n, Value scalar) {
  std::optional<int64_t> given = boundOf(n.outputName());
  Fact fact = facts.of(scalar);
  if (fact.formula && host.expect(n, host.formulas.isAtLeast(*fact.formula, 0),
                                  "size " + host.formulas.describe(*fact.formula) + " is negative"))
    return within(scalar, INT64_MAX);
  if (fact.isConstant() || constants.isKnown(scalar)) {
    int64_t size = fact.isConstant() ? fact.offset : constants.demand(scalar).ints[0];
    requireSize(size);
    return size;
  }
  if (!given && fact.max() > kMostNaturalBound)
    refuseUnbounded(n.outputName());
  int64_t bound = std::clamp<int64_t>(fact.max(), 0, given.value_or(INT64_MAX));
  if (fact.min() >= 0 && fact.max() <= bound)
    return within(scalar, bound);

  if (bound < fact.max() && isa<func::FuncOp>(n.getInsertionBlock()->getParentOp()))
    reported.push_back({newDimension(n.getContext(), n.outputName(), bound), n.max(scalar, 0)});
  Value clamped = n.min(n.max(scalar, 0), static_cast<double>(bound));
  Value size = checked(n, clamped, n.equal(clamped, scalar),
                       "a size is negative, or past its bound of " + Twine(bound));
  return within(size, bound);
}

std::optional<Formula> TrueSizes::formulaOf(const Size &size) {
  return size.value ? facts.formulaOf(size.value) : size.bound;
}

bool TrueSizes::expectOnHost(Arithmetic &b, Value holds, const Twine &meaning) {
  std::optional<Formula> truth = host.isInUse() ? facts.formulaOf(holds) : std::nullopt;
  return truth && host.expect(b, *truth, meaning);
}

bool TrueSizes::agreeOnHost(Arithmetic &b, const Size &first, const Size &second) {
  std::optional<Formula> x = formulaOf(first), y = formulaOf(second);
  return x && y &&
         host.expectEqual(b, *x, *y,
                          "sizes " + host.formulas.describe(*x) + " and " +
                              host.formulas.describe(*y) + " differ");
}

bool TrueSizes::same(const Size &a, const Size &b) {
  if (!a.digits.empty() || !b.digits.empty())
    return llvm::equal(a.digits, b.digits, [&](const Size &x, const Size &y) {
      return x.extent() == y.extent() && same(x, y);
    });
  if (!a.value || !b.value)
    return a.value == b.value && a.bound == b.bound;
  Fact first = facts.of(a.value), second = facts.of(b.value);
  if (first.formula && second.formula) {
    Interval gap = host.formulas.rangeOf(host.resolved(*first.formula - *second.formula));
    return gap.min == 0 && gap.max == 0;
  }
  return first.follows(second) && first.offset == second.offset;
}

Size TrueSizes::agree(Arithmetic &b, const Size &first, const Size &second) {
  if (same(first, second))
    return first.bound <= second.bound ? first : second;
  require(first.value || second.value, "sizes {0} and {1} must be equal", first.bound,
          second.bound);
  require(first.digits.empty() && second.digits.empty(),
          "two axes that must match were merged from different ones");
  if (agreeOnHost(b, first, second))
    return !first.value || (second.value && first.bound <= second.bound) ? first : second;
  Value x = first.scalar(b), y = second.scalar(b);
  Value size = checked(b, b.min(x, y), b.equal(x, y), "two sizes that must be equal are not");
  return within(size, std::min(first.bound, second.bound));
}

std::optional<int64_t> TrueSizes::boundOf(StringRef name) {
  boundable.insert(name.str());
  auto found = options.bounds.find(name);
  if (found == options.bounds.end())
    return std::nullopt;
  require(found->second >= 1 && found->second <= kMaxElements, "--bound {0} must be from 1 to {1}",
          name, kMaxElements);
  return found->second;
}

void TrueSizes::refuseUnbounded(StringRef name) {
  refuse("the size of '{0}' is known only at run time; give its largest with --bound {0}=N, or fix "
         "the inputs that decide it with --const NAME=FILE.npy",
         name);
}

void TrueSizes::requireBoundsUsed() const {
  for (StringRef name : options.bounds.keys())
    require(boundable.contains(name.str()),
            "--bound names {0}, but the tensors whose sizes it can cap are: {1}", name,
            boundable.empty() ? "none" : llvm::join(boundable, ", "));
}

DimensionAttr TrueSizes::newDimension(MLIRContext *context, const Twine &name, int64_t most) {
  std::string unique = name.str();
  while (!dimensionNames.insert(unique).second)
    unique = (name + " #" + Twine(dimensionNames.size())).str();
  return DimensionAttr::get(context, unique, 0, most);
}

} // namespace rx::import
