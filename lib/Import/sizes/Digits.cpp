#include "Digits.h"

#include "Arrange.h"

namespace rx::import {

/// The digits of `sizes` in *runs*: a size that varies with the fixed ones after it, which together
/// have all their padding at the end. The first run is the fixed sizes before any that varies.
static Sizes runsOf(SizedBuilder &n, ArrayRef<Size> sizes) {
  Sizes runs{1};
  for (const Size &size : sizes)
    for (const Size &digit : size.allDigits()) {
      if (digit.value) {
        runs.push_back(digit);
      } else if (digit.bound != 1) {
        int64_t extent = runs.back().extent() * digit.bound;
        runs.back() = productOf(n, {runs.back(), digit});
        runs.back().bound = extent;
      }
    }
  return runs;
}

Size joinDigits(SizedBuilder &n, ArrayRef<Size> digits) {
  Sizes runs = runsOf(n, digits);
  if (runs.size() > 1 && runs.front().bound == 1)
    runs.erase(runs.begin());
  if (runs.size() == 1)
    return runs.front();
  Size joined = productOf(n, runs);
  joined.digits.assign(runs.begin(), runs.end());
  return joined;
}

Value regroup(SizedBuilder &n, Value x, ArrayRef<Size> wanted) {
  HostSizes &host = n.sizes.host;
  Sizes runs = runsOf(n, n.sizes.of(x)), result(wanted);
  SmallVector<Formula> left;
  for (const Size &size : llvm::concat<const Size>(runs, wanted)) {
    std::optional<Formula> formula = n.sizes.formulaOf(size);
    if (!formula || size.bound == 0)
      return {};
    left.push_back(*formula);
  }
  Shape before = extentsOf(runs), after(runs.size(), 1);
  // As the counts are equal, so are the only two sizes that do not look it. Or else any number of
  // runs can be taken to divide evenly, as that could only lose elements.
  bool hasEquated = false, hasRounded = false;

  // Each axis, from the last, takes whole runs and then the low end of one.
  size_t run = runs.size() - 1;
  for (Size &size : llvm::reverse(result)) {
    Formula need = host.resolved(left.pop_back_val());
    Sizes digits;
    for (; !need.constant(); --run) {
      std::optional<Formula> rest = need.dividedBy(host.resolved(left[run]));
      if (run == 0 || (!rest && (!digits.empty() || hasRounded || std::exchange(hasEquated, true))))
        return {};
      need = rest.value_or(1);
      digits.insert(digits.begin(),
                    digits.empty() && need == 1
                        ? size
                        : n.sizes.within(host.scalarOf(n, left[run]), before[run] / after[run]));
      after[run] *= digits.front().extent();
    }
    int64_t part = *need.constant();
    hasRounded |= part > 0 && !left[run].dividedBy(part);
    if (part <= 0 || (hasRounded && (hasEquated || (run == 0 && !left[run].dividedBy(part)))))
      return {};
    left[run] = host.formulas.quotient(left[run], part);
    after[run] *= part;
    digits.insert(digits.begin(), part);
    size = joinDigits(n, digits);
  }
  if (run != 0 || left.front() != 1 || countOf(after) != countOf(extentsOf(result)))
    return {};
  if (before != after)
    x = cropOrPad(n, n.reshape(x, before), after);
  Shape shape = extentsOf(result);
  return shapeOf(x) == ArrayRef(shape) ? n.sizes.give(n, x, result)
                                       : n.sizes.own(n.reshape(x, shape), result);
}

Value offsetsBetween(SizedBuilder &n, ArrayRef<Size> from, ArrayRef<Size> to, Value zero) {
  Shape shape = extentsOf(to);
  Value rank = n.broadcast(zero, shape);
  for (auto [axis, size] : llvm::enumerate(to))
    rank = n.add(n.mul(rank, size.scalar(n)), n.positions(shape, static_cast<int64_t>(axis)));
  Value offset = n.splatLike(rank, 0);
  int64_t stride = 1;
  for (const Size &size : llvm::reverse(from)) {
    if (size.extent() == 1)
      continue;
    Value divisor = size.value ? n.max(size.value, 1) : size.scalar(n);
    Value outer = n.binary<arith::DivSIOp>(rank, divisor);
    offset = n.add(offset, n.mul(n.sub(rank, n.mul(outer, divisor)), static_cast<double>(stride)));
    rank = outer;
    stride *= size.extent();
  }
  return offset;
}

Value relayout(SizedBuilder &n, Value x, int64_t axis, const Size &size) {
  Size own = n.sizes.of(x)[axis];
  if (own.digits.empty() && size.digits.empty())
    return n.sizes.give(n, x, axis, size);
  Value offsets = offsetsBetween(n, own.allDigits(), size.allDigits(), Size().scalar(n));
  return readAlong(n, x, axis, n.reshape(offsets, size.extent()), size);
}

Value compact(SizedBuilder &n, Value x, int64_t axis) {
  Size size = n.sizes.of(x)[axis];
  return size.digits.empty() ? x : relayout(n, x, axis, size.compacted());
}

Value compact(SizedBuilder &n, Value x) {
  if (n.sizes.isBounded(x))
    for (int64_t axis : llvm::seq(rankOf(x)))
      x = compact(n, x, axis);
  return x;
}

} // namespace rx::import
