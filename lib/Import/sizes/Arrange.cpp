#include "Arrange.h"

#include "Caches.h"
#include "Digits.h"

namespace rx::import {

Size productOf(SizedBuilder &n, ArrayRef<Size> sizes) {
  requireSize(extentsOf(sizes));
  int64_t fixed = 1, bound = 1;
  Value product;
  for (const Size &size : sizes) {
    bound *= size.bound;
    if (size.value)
      product = product ? n.mul(product, size.value) : size.value;
    else
      fixed *= size.bound;
  }
  return product ? n.sizes.within(n.mul(product, static_cast<double>(fixed)), bound) : bound;
}

/// Whether a reshape from the extents of `from` to those of `to` puts every element in its place.
/// It does if their sizes that vary come at the same points, and either are the same or are one.
static bool keepsPadding(SizedBuilder &n, ArrayRef<Size> from, ArrayRef<Size> to) {
  auto varyingOf = [](ArrayRef<Size> sizes) {
    SmallVector<std::pair<int64_t, Size>> varying;
    int64_t before = 1;
    for (const Size &size : sizes) {
      if (size.value)
        varying.emplace_back(before, size);
      before *= size.extent();
    }
    return varying;
  };
  auto mine = varyingOf(from), theirs = varyingOf(to);
  return countOf(extentsOf(from)) == countOf(extentsOf(to)) &&
         llvm::equal(mine, theirs, [&](const auto &a, const auto &b) {
           return a.first == b.first &&
                  (mine.size() == 1 ||
                   (n.sizes.same(a.second, b.second) && a.second.extent() == b.second.extent()));
         });
}

Value reshapeTo(SizedBuilder &n, Value x, ArrayRef<Size> wanted) {
  x = compact(n, reshapeInPlace(n, x, wanted));
  return shapeOf(x) == ArrayRef(extentsOf(wanted)) ? x : n.sizes.give(n, x, wanted);
}

Value reshapeInPlace(SizedBuilder &n, Value x, ArrayRef<Size> wanted) {
  constexpr StringLiteral kMismatch = "a reshape does not keep the number of elements";
  Size has = productOf(n, n.sizes.of(x)), needs = productOf(n, wanted);
  Shape shape = extentsOf(wanted);
  require(has.value || needs.value || has.bound == needs.bound, "cannot reshape {0} to {1}",
          describe(shapeOf(x)), describe(shape));
  std::optional<Formula> given = n.sizes.formulaOf(has), taken = n.sizes.formulaOf(needs);
  bool isChecked = given && taken && n.sizes.host.expectEqual(n, *given, *taken, kMismatch);
  if (Value regrouped = isChecked ? regroup(n, x, wanted) : Value())
    return regrouped;

  x = compact(n, x);
  Sizes sizes = n.sizes.of(x), result(wanted);
  auto checkCount = [&](Value scalar) {
    if (isChecked || n.sizes.same(has, needs))
      return scalar;
    return checked(n, scalar, n.equal(has.scalar(n), needs.scalar(n)), kMismatch);
  };
  if (keepsPadding(n, sizes, wanted)) {
    auto varies = [](const Size &size) { return bool(size.value); };
    if (llvm::count_if(result, varies) == 1) {
      Size &size = *llvm::find_if(result, varies);
      size = n.sizes.within(checkCount(size.value), size.bound);
    }
    return n.sizes.give(n, n.reshape(x, shape), result);
  }
  if (countOf(x) == 0)
    return n.sizes.give(n, n.splat(shape, n.getZeroAttr(elementOf(x))), wanted);
  Value offset = offsetsBetween(n, sizes, wanted, checkCount(Size().scalar(n)));
  return n.sizes.give(n, n.take(n.reshape(hidePadding(n, x), countOf(x)), 0, offset), wanted);
}

Value flatten(SizedBuilder &n, Value x) { return reshapeTo(n, x, productOf(n, n.sizes.of(x))); }

Value moveAxis(SizedBuilder &n, Value x, int64_t from, int64_t to) {
  if (from == to)
    return x;
  Shape order = axisRange(0, rankOf(x));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  Sizes sizes = n.sizes.of(x);
  return n.sizes.give(n, n.transpose(x, order),
                      llvm::map_to_vector(order, [&](int64_t axis) { return sizes[axis]; }));
}

Value hidePadding(SizedBuilder &n, Value x, int64_t axis) {
  Sizes sizes = n.sizes.of(x);
  if (isa<BlockArgument>(x) || !sizes[axis].value || !n.sizes.formulaOf(sizes[axis]))
    return x;
  return n.sizes.own(maskPadding(n, x, axis, sizes[axis], n.getZeroAttr(elementOf(x))), sizes);
}

Value hidePadding(SizedBuilder &n, Value x) {
  for (int64_t axis : llvm::seq(rankOf(x)))
    x = hidePadding(n, x, axis);
  return x;
}

Value readAlong(SizedBuilder &n, Value x, int64_t axis, Value indices, const Size &size) {
  Sizes sizes = n.sizes.of(x);
  sizes[axis] = size;
  auto last = static_cast<double>(shapeOf(x)[axis] - 1);
  if (last < 0)
    return n.sizes.give(n, x, sizes);
  x = n.take(hidePadding(n, x, axis), axis, n.min(n.max(indices, 0), last));
  return countOf(indices) == size.extent() ? n.sizes.own(x, sizes) : n.sizes.give(n, x, sizes);
}

Value shiftAlong(SizedBuilder &n, Value x, int64_t axis, Value offset, const Size &size,
                 Value fill) {
  Value indices = n.sub(n.positions(size.extent(), 0), offset);
  Value isInside =
      n.compare(Relation::Less, indices, n.sizes.of(x)[axis].operand(), /*isUnsigned=*/true);
  Value moved = readAlong(n, x, axis, indices, size);
  return n.select(n.broadcast(isInside, shapeOf(moved), axis), moved, fill);
}

Value indexWithin(Arithmetic &b, Value indices, Value size, Operand extent) {
  indices = b.select(b.less(indices, 0), b.add(indices, size), indices);
  return b.select(b.compare(Relation::Less, indices, size, /*isUnsigned=*/true), indices, extent);
}

Value append(SizedBuilder &n, Value head, Value tail, int64_t axis) {
  if (Value cache = appendInPlace(n, head, tail, axis))
    return cache;
  Sizes sizes = n.sizes.of(head);
  Size first = sizes[axis], second = n.sizes.of(tail)[axis];
  Size size = sizes[axis] =
      n.sizes.within(n.add(first.scalar(n), second.scalar(n)), first.bound + second.bound);
  Shape shape = extentsOf(sizes);
  requireShape(shape);
  Value isHead = n.less(n.positions(shape, axis), first.scalar(n));
  Value later =
      readAlong(n, tail, axis, n.sub(n.positions(size.extent(), 0), first.scalar(n)), size);
  return n.sizes.own(n.select(isHead, cropOrPad(n, head, shape), later), sizes);
}

Value concatenate(SizedBuilder &n, ArrayRef<Value> parts, int64_t axis) {
  if (llvm::none_of(parts, [&](Value part) { return n.sizes.isBounded(part); }))
    return n.concat(parts, axis);
  Sizes sizes = n.sizes.of(parts.front());
  SmallVector<Value> fitted;
  for (Value part : parts) {
    require(rankOf(part) == std::ssize(sizes), "ranks {0} and {1} must agree", sizes.size(),
            rankOf(part));
    fitted.push_back(compact(n, part, axis));
    for (auto [other, size, own] : llvm::enumerate(sizes, n.sizes.of(part)))
      if (std::cmp_not_equal(other, axis))
        size = n.sizes.agree(n, size, own);
  }

  Sizes lengths;
  int64_t bound = 0;
  for (Value &part : fitted) {
    bound += lengths.emplace_back(sizes[axis] = n.sizes.of(part)[axis]).bound;
    part = n.sizes.give(n, part, sizes);
  }
  if (fitted.size() == 2 && lengths.front().value)
    return lengths.back().bound == 0 ? fitted.front() : append(n, fitted[0], fitted[1], axis);
  for (Value &part : fitted)
    part = hidePadding(n, part, axis);
  Value joined = n.concat(fitted, axis);
  sizes[axis] = shapeOf(joined)[axis];
  joined = n.sizes.give(n, joined, sizes);

  // Each position skips the padding of the parts that end before it.
  Value positions = n.positions(shapeOf(joined)[axis], 0), indices = positions;
  Value total = Size().scalar(n);
  for (const Size &length : lengths) {
    total = n.add(total, length.scalar(n));
    if (length.value && &length != &lengths.back()) {
      Value padding = n.sub(static_cast<double>(length.extent()), length.value);
      indices = n.add(indices, n.select(n.less(positions, total), 0, padding));
    }
  }
  Size size = n.sizes.within(total, bound);
  return indices == positions ? n.sizes.give(n, joined, axis, size)
                              : readAlong(n, joined, axis, indices, size);
}

Value stack(SizedBuilder &n, ArrayRef<Value> parts, int64_t axis) {
  auto raised = llvm::map_to_vector(parts, [&](Value part) {
    Sizes sizes = n.sizes.of(part);
    require(rankOf(part) == rankOf(parts.front()), "ranks {0} and {1} must agree",
            rankOf(parts.front()), rankOf(part));
    sizes.insert(sizes.begin() + axis, Size(1));
    return reshapeTo(n, part, sizes);
  });
  return concatenate(n, raised, axis);
}

/// The size that two axes broadcast to, and whether they can, if that depends on data.
static std::pair<Size, Value> broadcastAxes(SizedBuilder &n, const Size &a, const Size &b) {
  if (a.extent() == 1 || b.extent() == 1)
    return {a.extent() == 1 ? b : a, Value()};
  if (n.sizes.same(a, b) || (!a.value && !b.value))
    return {n.sizes.agree(n, a, b), Value()};
  // Two names for one size are common. To let either be 1 would cost a gather of each operand.
  if (std::optional<Formula> x = n.sizes.formulaOf(a), y = n.sizes.formulaOf(b); x && y) {
    Formulas &formulas = n.sizes.host.formulas;
    // But the first row of an axis that may be empty has a size of 0 or 1, and is meant to repeat.
    bool mayRepeat = a.value && b.value ? std::min(a.bound, b.bound) == 1
                                        : formulas.rangeOf(a.value ? *x : *y).min <= 1;
    if (!mayRepeat && formulas.isEqual(*x, *y) != 0 && n.sizes.agreeOnHost(n, a, b))
      return {n.sizes.agree(n, a, b), Value()};
  }
  Value x = a.scalar(n), y = b.scalar(n);
  Value fits = n.any(n.equal(x, y), n.any(n.equal(x, 1), n.equal(y, 1)));
  if (!a.value || !b.value)
    return {a.value ? b : a, fits};
  return {n.sizes.within(n.select(n.equal(x, 1), y, x), std::max(a.bound, b.bound)), fits};
}

Sizes broadcastTogether(SizedBuilder &n, MutableArrayRef<Value> operands) {
  int64_t rank = 0;
  for (Value operand : operands)
    rank = std::max(rank, rankOf(operand));
  Sizes result(rank, Size(1));
  for (auto [axis, size] : llvm::enumerate(result)) {
    int64_t fromEnd = rank - static_cast<int64_t>(axis);
    auto spans = [&](Value x) { return rankOf(x) >= fromEnd && shapeOf(x).end()[-fromEnd] != 1; };
    auto sizeOf = [&](Value x) { return n.sizes.of(x).end()[-fromEnd]; };
    auto spanning = llvm::make_filter_range(operands, spans);
    if (llvm::any_of(spanning, [&](Value x) { return !sizeOf(x).digits.empty(); })) {
      // The largest operand stays as it is.
      SmallVector<Value> candidates(spanning);
      size = sizeOf(std::ranges::max(candidates, {}, [](Value x) { return countOf(x); }));
      for (Value &operand : spanning)
        if (!n.sizes.same(sizeOf(operand), size)) {
          require(n.sizes.same(sizeOf(operand).compacted(), size.compacted()),
                  "a merged axis meets one of another size");
          operand = relayout(n, operand, rankOf(operand) - fromEnd, size);
        }
      continue;
    }
    Value fits;
    for (Value operand : llvm::make_filter_range(operands, spans)) {
      auto [joint, holds] = broadcastAxes(n, size, n.sizes.of(operand).end()[-fromEnd]);
      size = joint;
      if (holds)
        fits = fits ? n.both(fits, holds) : holds;
    }
    for (Value &operand : llvm::make_filter_range(operands, spans)) {
      int64_t own = rankOf(operand) - fromEnd;
      Size before = n.sizes.of(operand)[own];
      if (fits && before.value) {
        Value step = n.sizes.expect(n, n.convert(n.less(1, before.value), n.getI64Type()), fits,
                                    "two sizes do not broadcast");
        operand = readAlong(n, operand, own, n.mul(n.positions(size.extent(), 0), step), size);
      } else if (before.value != size.value || before.extent() != size.extent()) {
        operand = n.sizes.give(n, operand, own, size);
      }
    }
  }
  return result;
}

} // namespace rx::import
