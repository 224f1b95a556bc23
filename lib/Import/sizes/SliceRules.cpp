#include "Digits.h"
#include "Rules.h"
#include "operators/Window.h"

namespace rx::import {
namespace {

Value sliceAxis(Node &n, Value x, int64_t axis, Value start, Value end, int64_t step) {
  x = compact(n, x, axis);
  Size whole = n.sizes.of(x)[axis];
  if (whole.bound == 0)
    return x;
  step = std::clamp(step, -whole.bound, whole.bound);
  auto pace = static_cast<double>(std::abs(step));
  Value size = whole.scalar(n), last = step > 0 ? size : n.sub(size, 1);
  auto place = [&](Value index, double least) {
    return n.min(n.max(n.select(n.less(index, 0), n.add(index, size), index), least), last);
  };
  Value first = settled(n, place(start, 0)), stop = place(end, step > 0 ? 0 : -1);
  Value span = n.max(step > 0 ? n.sub(stop, first) : n.sub(first, stop), 0);
  int64_t mostSpan = whole.bound;
  if (Fact asked = n.sizes.facts.of(n.sub(end, start));
      step > 0 && asked.isConstant() && asked.offset >= 0 && !n.sizes.facts.of(start).isConstant())
    mostSpan = std::min(mostSpan, asked.offset);
  Size kept = n.sizes.within(n.div(n.add(span, pace - 1), pace),
                             llvm::divideCeilSigned(mostSpan, std::abs(step)));
  if (kept.value)
    kept = n.sizes.computed(n, kept.value);

  // Where the axis is too short for a forward slice to start, that is empty wherever it starts.
  Fact from = n.sizes.facts.of(step > 0 && n.sizes.facts.of(start).min() >= 0 ? start : first);
  if (!from.isConstant())
    return readAlong(n, x, axis,
                     n.add(n.mul(n.positions(kept.extent(), 0), static_cast<double>(step)), first),
                     kept);
  int64_t offset = std::min(from.offset, shapeOf(x)[axis]);
  int64_t room = llvm::divideCeilSigned(step > 0 ? shapeOf(x)[axis] - offset : -1 - offset, step);
  Sizes sizes = n.sizes.of(x);
  sizes[axis] = kept;
  if (kept.value && (offset != 0 || step != 1))
    x = hidePadding(n, x, axis);
  Value part = n.viewAxis(x, axis, std::min(room, kept.extent()), n.dim(axis) * step + offset);
  return room < kept.extent() ? n.sizes.give(n, part, sizes) : n.sizes.own(part, sizes);
}

Results slice(const Operator &, Node &n) {
  Value x = n.input(0);
  SmallVector<Value> starts = scalarsOf(n, "starts", 1), ends = scalarsOf(n, "ends", 2);
  Shape axes = n.knownInts("axes", 3), steps = n.knownInts(4);
  axes = resolveAxes(axes.empty() ? axisRange(0, std::ssize(starts)) : axes, rankOf(x));
  if (steps.empty())
    steps.assign(starts.size(), 1);
  require(llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}),
          "starts, ends, axes and steps must be equally long");
  require(!llvm::is_contained(steps, 0), "a step is 0");
  for (auto [start, end, axis, step] : llvm::zip_equal(starts, ends, axes, steps))
    x = sliceAxis(n, x, axis, start, end, step);
  return x;
}

Results split(const Operator &fixed, Node &n) {
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(n.input(0))), count = n.outputCount();
  if (!n.sizes.of(n.input(0))[axis].value && !followsRanges(n, 1))
    return buildAndCarrySizes(fixed, n);
  Value x = compact(n, n.input(0), axis), whole = n.sizes.of(x)[axis].scalar(n);
  SmallVector<Value> sizes = scalarsOf(n, "split", 1);
  Value start = Size().scalar(n);
  if (sizes.empty()) {
    // The last parts are cut short.
    auto parts = static_cast<double>(count);
    sizes.assign(count, n.div(n.add(whole, parts - 1), parts));
  } else {
    require(std::ssize(sizes) == count, "{0} sizes do not fit {1} outputs", sizes.size(), count);
    Value total = start, least = start;
    for (Value size : sizes) {
      total = n.add(total, size);
      least = n.min(least, size);
    }
    start = n.sizes.expect(n, start, n.both(n.equal(total, whole), n.equal(least, 0)),
                           "the parts do not add up to the axis that they split");
  }
  Results parts;
  for (Value size : sizes) {
    Value end = n.add(start, size);
    parts.push_back(sliceAxis(n, x, axis, std::exchange(start, end), end, 1));
  }
  return parts;
}

Value padWithConstant(Node &n, Value x, int64_t axis, Value before, Value after, Size padded) {
  Sizes sizes = n.sizes.of(x);
  Size whole = std::exchange(sizes[axis], padded);
  Value fill =
      n.has(2) ? n.scalarInput(2) : n.splat({}, n.scalar(elementOf(x), n.getFloat("value")));
  Fact shift = n.sizes.facts.of(before);
  if (shift.isConstant() && splatOf(fill)) {
    if (whole.value && n.sizes.facts.of(after).max() > 0)
      x = maskFrom(n, x, axis, whole.value, splatOf(fill));
    else
      x = hidePadding(n, x, axis);
    Indices at = n.dims(rankOf(x)), guard;
    at[axis] = at[axis] - shift.offset;
    guardRange(guard, at[axis], -shift.offset, padded.extent() - 1 - shift.offset, whole.extent());
    return n.sizes.own(n.view(x, extentsOf(sizes), at, guard, splatOf(fill)), sizes);
  }
  return n.sizes.own(shiftAlong(n, x, axis, before, padded, fill), sizes);
}

/// Negative amounts crop first.
Value padFromInside(Node &n, Value x, StringRef mode, int64_t axis, Value before, Value after,
                    Size padded) {
  Value cropped = n.neg(n.min(before, 0));
  Value length = n.add(n.sub(n.sizes.of(x)[axis].scalar(n), cropped), n.min(after, 0));
  length = n.sizes.expect(n, length, n.any(n.less(0, length), n.less(n.max(before, after), 1)),
                          "there are no elements to pad with");
  Value index = n.sub(n.positions(padded.extent(), 0), n.max(before, 0));
  if (mode == "edge") {
    index = n.min(n.max(index, 0), n.sub(length, 1));
  } else if (mode == "wrap") {
    Value period = n.max(length, 1), rest = n.binary<arith::RemSIOp>(index, period);
    index = n.select(n.less(rest, 0), n.add(rest, period), rest);
  } else {
    Value period = n.max(n.mul(n.sub(length, 1), 2), 1);
    Value rest = n.binary<arith::RemSIOp>(n.abs(index), period);
    index = n.min(rest, n.sub(period, rest));
  }
  return readAlong(n, x, axis, n.add(index, cropped), padded);
}

Results pad(const Operator &fixed, Node &n) {
  Value x = n.input(0);
  if (!followsRanges(n, 1) && n.has(1))
    n.operands[1].value = vectorOf(n, n.knownInts(1));
  SmallVector<Value> pads = scalarsOf(n, "pads", 1);
  Shape axes = n.has(3) ? resolveAxes(n.knownInts(3), rankOf(x)) : axisRange(0, rankOf(x));
  require(pads.size() == 2 * axes.size(), "pads must have {0} numbers, not {1}", 2 * axes.size(),
          pads.size());
  auto amounts = llvm::zip(axes, pads, llvm::drop_begin(pads, axes.size()));
  auto changes = [&](Value before, Value after) {
    return llvm::any_of(ArrayRef{before, after}, [&](Value amount) {
      Fact fact = n.sizes.facts.of(amount);
      require(fact.min() >= -kMaxElements && fact.max() <= kMaxElements, "the pads are too large");
      return fact.min() != 0 || fact.max() != 0;
    });
  };
  if (!followsRanges(n, 1) && llvm::none_of(amounts, [&](auto entry) {
        auto [axis, before, after] = entry;
        return n.sizes.of(x)[axis].value && changes(before, after);
      }))
    return buildAndCarrySizes(fixed, n);

  StringRef mode = n.getChoice("mode", {"constant", "edge", "reflect", "wrap"});
  for (auto [axis, before, after] : amounts) {
    if (!changes(before, after))
      continue;
    Value whole = n.sizes.of(x)[axis].scalar(n), size = n.add(whole, n.add(before, after));
    n.sizes.expectOnHost(n, n.less(-1, n.min(size, n.add(whole, n.min(before, after)))),
                         "the pads crop more than there is");
    Size padded = n.sizes.within(n.max(size, 0), kMaxElements);
    x = mode == "constant" ? padWithConstant(n, x, axis, before, after, padded)
                           : padFromInside(n, x, mode, axis, before, after, padded);
  }
  return x;
}

Results spaceToDepth(const Operator &fixed, Node &n) {
  Sizes sizes = n.sizes.of(n.inputOfRank(0, 4)), whole = sizes;
  int64_t block = std::clamp<int64_t>(n.getInt("blocksize"), 1, kMaxElements);
  for (int64_t axis : {2, 3}) {
    Size &size = sizes[axis];
    if (!size.value)
      continue;
    auto side = static_cast<double>(block);
    Value count = n.div(size.value, side);
    count = n.sizes.expect(n, count, n.equal(n.mul(count, side), size.value),
                           "the image does not split into blocks");
    size = n.sizes.within(count, size.bound / block);
    whole[axis] = size.extent() * block;
  }
  n.operands[0].value = n.sizes.give(n, hidePadding(n, hidePadding(n, n.input(0), 2), 3), whole);
  Value y = buildAndCarrySizes(fixed, n).front();
  Sizes result = n.sizes.of(y);
  for (int64_t axis : {2, 3})
    if (sizes[axis].value)
      result[axis] = sizes[axis];
  return n.sizes.give(n, y, result);
}

constexpr Rule kRules[] = {
    {"Pad", pad, 1, 2, Trigger::Ranges},
    {"Slice", slice, 1, 3},
    {"SpaceToDepth", spaceToDepth},
    {"Split", split, 1, 2, Trigger::Ranges},
};

} // namespace

ArrayRef<Rule> sliceRules() { return kRules; }

} // namespace rx::import
