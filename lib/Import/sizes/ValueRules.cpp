#include "Rules.h"
#include "operators/Window.h"

namespace rx::import {
namespace {

Results gather(const Operator &fixed, Node &n) {
  // A constant index would be counted from the end of the extent.
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(n.input(0)));
  if (Value indices = n.input(1); n.sizes.of(n.input(0))[axis].value && splatOf(indices))
    n.operands[1].value = cropOrPad(n, indices, shapeOf(indices));
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// Makes the tuples in input 1 index the extents of input 0 from axis `first` on as they did its
/// true sizes, and then takes those axes as fixed.
void indexExtents(Node &n, int64_t first) {
  Value x = n.input(0), tuples = n.inputOfRank(1, 1);
  int64_t length = shapeOf(tuples).back();
  require(!n.sizes.of(tuples).back().value && first >= 0 && length > 0 &&
              first + length <= rankOf(x),
          "indices {0} do not fit data {1}", describe(shapeOf(tuples)), describe(shapeOf(x)));
  if (!n.sizes.isBounded(x))
    return;
  Sizes sizes = n.sizes.of(x);
  SmallVector<Value> parts;
  for (Size &size : MutableArrayRef(sizes).slice(first, length))
    parts.push_back(n.reshape(std::exchange(size, size.extent()).scalar(n), 1));
  Value index =
      indexWithin(n, tuples, n.concat(parts, 0), vectorOf(n, shapeOf(x).slice(first, length)));
  n.operands[0].value = n.sizes.give(n, x, sizes);
  n.operands[1].value = n.sizes.give(n, index, n.sizes.of(tuples));
}

Results gatherND(const Operator &fixed, Node &n) {
  indexExtents(n, n.getInt("batch_dims"));
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// The updates become one list. What they write into the padding of the data does not matter.
Results scatterND(const Operator &fixed, Node &n) {
  Sizes result = n.sizes.of(n.input(0)), updates = n.sizes.of(n.input(2));
  indexExtents(n, 0);
  Sizes tuples = n.sizes.of(n.input(1));
  int64_t length = tuples.pop_back_val().bound;
  ArrayRef<Size> row = ArrayRef(result).drop_front(length);
  require(updates.size() == tuples.size() + row.size(), "updates {0} do not fit the indices",
          describe(shapeOf(n.input(2))));
  for (auto [size, own] : llvm::zip_first(tuples, updates))
    own = size = n.sizes.agree(n, size, own);
  Sizes list{productOf(n, tuples)};
  for (auto [size, own] : llvm::zip_equal(row, llvm::drop_begin(updates, tuples.size()))) {
    n.sizes.agree(n, size, own);
    own = list.emplace_back(size.extent());
  }
  tuples.push_back(length);
  n.operands[0].value = cropOrPad(n, n.input(0), shapeOf(n.input(0)));
  n.operands[1].value = reshapeTo(n, n.sizes.give(n, n.input(1), tuples), {list.front(), length});
  n.operands[2].value = reshapeTo(n, n.sizes.give(n, n.input(2), updates), list);
  return n.sizes.give(n, buildAndCarrySizes(fixed, n, Across::Mask).front(), result);
}

/// Fills the padding of input 0 along `axis`, and then takes that axis as fixed. Gives its size.
Size fillPadding(Node &n, int64_t axis, TypedAttr fill) {
  Value x = n.input(0);
  Sizes sizes = n.sizes.of(x);
  Size size = std::exchange(sizes[axis], shapeOf(x)[axis]);
  if (size.value)
    n.operands[0].value = n.sizes.give(n, maskFrom(n, x, axis, size.value, fill), sizes);
  return size;
}

/// Makes input 0 lose every tie and comparison in its padding.
TypedAttr lastInOrder(Node &n, bool descending) {
  Type element = elementOf(n.input(0));
  if (n.isUnsigned())
    return n.getIntegerAttr(element, descending ? 0 : -1);
  if (isa<FloatType>(element) && !descending)
    return n.scalar(element, NAN);
  return identityOf(descending ? Combiner::Max : Combiner::Min, element);
}

Results topK(const Operator &fixed, Node &n) {
  require(n.version() >= 10, "sizes that depend on data need opset 10");
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(n.input(0)));
  Size whole = fillPadding(n, axis, lastInOrder(n, n.version() < 11 || n.getInt("largest") != 0));
  n.scalarInput(1);
  Value asked = isComputed(n, 1) ? scalarsOf(n, 1).front() : sizesIn(n, 1).front().scalar(n);
  Size count;
  if (Fact fact = n.sizes.facts.of(asked); fact.isConstant() && !whole.value) {
    count = fact.offset;
  } else {
    Value clamped = n.min(n.max(asked, 0), whole.scalar(n));
    Value held = checked(n, clamped, n.equal(clamped, asked), "k does not fit the axis");
    n.sizes.facts.confine(held, std::max<int64_t>(n.sizes.facts.of(clamped).max(), 0));
    count = n.sizes.computed(n, held);
  }
  n.operands[1].value = vectorOf(n, count.bound);
  Results results = buildAndCarrySizes(fixed, n);
  for (Value &result : results)
    result = n.sizes.give(n, result, axis, count);
  return results;
}

/// The size of `axis` of `y`, which `fixed` made of the extent of `before`. It shrinks by `slope`
/// with each element fewer.
Value shrink(Node &n, Value y, int64_t axis, Size before, int64_t slope) {
  int64_t extent = shapeOf(y)[axis];
  Value size = n.add(n.mul(before.value, static_cast<double>(slope)),
                     static_cast<double>(extent - before.extent() * slope));
  return n.sizes.give(n, y, axis, n.sizes.within(n.max(size, 0), extent));
}

/// Zeros in the padding are the zeros around the input.
template <bool isTransposed>
Results convolution(const Operator &fixed, Node &n) {
  Sizes inputs;
  for (int64_t axis : llvm::seq<int64_t>(2, rankOf(n.inputOfRank(0, 3))))
    inputs.push_back(fillPadding(n, axis, n.getZeroAttr(elementOf(n.input(0)))));
  require(!n.sizes.isBounded(n.input(1)), "the size of its weights depends on data");
  Value y = buildAndCarrySizes(fixed, n).front();
  SmallVector<Slide> slides =
      readSlides(n, shapeOf(n.input(0)).drop_front(2), shapeOf(n.input(1)).drop_front(2));
  for (auto [index, input, slide] : llvm::enumerate(inputs, slides)) {
    if (!input.value)
      continue;
    auto axis = static_cast<int64_t>(index) + 2;
    require(n.getInts("output_shape").empty() &&
                (isTransposed || slide.stride == 1 || readAutoPad(n) == "NOTSET"),
            "its padding would depend on data; export it with explicit pads");
    if (isTransposed || slide.stride == 1) {
      y = shrink(n, y, axis, input, slide.stride);
      continue;
    }
    auto reach =
        static_cast<double>(slide.padBefore + slide.padAfter - slide.span() + slide.stride);
    Value size = n.div(n.max(n.add(input.value, reach), 0), static_cast<double>(slide.stride));
    y = n.sizes.give(n, y, axis, n.sizes.within(size, shapeOf(y)[axis]));
  }
  return y;
}

Results pad(const Operator &fixed, Node &n) {
  Value x = n.input(0);
  Shape pads = n.knownInts("pads", 1);
  Shape axes = n.has(3) ? resolveAxes(n.knownInts(3), rankOf(x)) : axisRange(0, rankOf(x));
  TypedAttr fill = n.has(2) ? splatOf(n.input(2)) : n.scalar(elementOf(x), n.getFloat("value"));
  SmallVector<std::pair<int64_t, Size>> padded;
  if (fill && n.find("mode")->s() == "constant" && pads.size() == 2 * axes.size())
    for (auto [axis, before, after] : llvm::zip(axes, pads, llvm::drop_begin(pads, axes.size())))
      if (n.sizes.of(x)[axis].value && (before != 0 || after != 0))
        padded.emplace_back(axis, fillPadding(n, axis, fill));
  Value y = buildAndCarrySizes(fixed, n).front();
  for (auto [axis, size] : padded)
    y = shrink(n, y, axis, size, 1);
  return y;
}

Results mean(const Operator &fixed, Node &n) {
  Sizes sizes = n.sizes.of(n.input(0)), reduced;
  for (int64_t axis : resolveAxes(n.knownInts("axes", 1), std::ssize(sizes)))
    reduced.push_back(sizes[axis]);
  Size count = productOf(n, reduced.empty() && !n.getInt("noop_with_empty_axes") ? sizes : reduced);
  if (!count.value)
    return buildAndCarrySizes(fixed, n);
  Value sum = buildAndCarrySizes(*findOperator("ReduceSum", n.version()), n, Across::Mask).front();
  Value quotient = n.div(sum, n.convert(count.value, elementOf(sum)), n.isUnsigned());
  return n.sizes.give(n, quotient, n.sizes.of(sum));
}

Results castLike(const Operator &fixed, Node &n) {
  n.operands[1].value = n.splat({}, n.getZeroAttr(elementOf(n.input(1))));
  return buildAndCarrySizes(fixed, n);
}

constexpr Rule kRules[] = {
    {"CastLike", castLike}, {"Conv", convolution<false>}, {"ConvTranspose", convolution<true>},
    {"Gather", gather},     {"GatherND", gatherND},       {"Pad", pad},
    {"ReduceMean", mean},   {"ScatterND", scatterND},     {"TopK", topK, 1, 2},
};

} // namespace

ArrayRef<Rule> valueRules() { return kRules; }

} // namespace rx::import
