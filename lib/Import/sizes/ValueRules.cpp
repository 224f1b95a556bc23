#include "Digits.h"
#include "Rules.h"
#include "operators/Signal.h"
#include "operators/Window.h"

namespace rx::import {
namespace {

Results gather(const Operator &fixed, Node &n) {
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(n.input(0)));
  Value indices = n.input(1);
  Size size = n.sizes.of(n.input(0))[axis];
  auto uniform = dyn_cast_or_null<IntegerAttr>(splatOf(indices));
  if (!uniform || uniform.getInt() < 0)
    n.operands[0].value = hidePadding(n, n.input(0), axis);
  if (!size.value || !uniform || countOf(indices) == 0)
    return buildAndCarrySizes(fixed, n, Across::Mask);
  int64_t index = std::clamp(uniform.getInt(), -kMaxElements, kMaxElements);
  Value holds = n.less(static_cast<double>(index < 0 ? -index - 1 : index), size.value);
  if (n.sizes.expectOnHost(n, holds, "index " + Twine(index) + " is out of range")) {
    Value x = compact(n, n.input(0), axis);
    n.operands[0].value = n.sizes.give(n, x, axis, shapeOf(x)[axis]);
    if (index < 0)
      n.operands[1].value =
          n.broadcast(n.add(size.value, static_cast<double>(index)), shapeOf(indices));
  } else {
    // A constant index would be counted from the end of the extent.
    n.operands[1].value = cropOrPad(n, indices, shapeOf(indices));
  }
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// Along the other axes, the indices may cover only a part of the data.
Results gatherElements(const Operator &fixed, Node &n) {
  Sizes data = n.sizes.of(n.input(0)), indices = n.sizes.of(n.input(1));
  int64_t along = resolveAxis(n.getInt("axis"), std::ssize(data));
  for (auto [axis, size, part] : llvm::zip(axisRange(0, std::ssize(data)), data, indices))
    if (axis != along && (size.value || part.value) &&
        n.sizes.expectOnHost(n, n.compare(Relation::LessOrEqual, part.scalar(n), size.scalar(n)),
                             "the indices are larger than the data"))
      size = part;
  n.operands[0].value = hidePadding(n, n.sizes.give(n, n.input(0), data), along);
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// A scatter works on whole extents.
void hideAllPadding(Node &n) {
  for (TypedValue &operand : n.operands)
    operand.value = hidePadding(n, operand.value);
}

Results scatterElements(const Operator &fixed, Node &n) {
  hideAllPadding(n);
  Value x = n.input(0), indices = n.input(1);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(x));
  Size size = n.sizes.of(x)[axis];
  if (size.value) {
    Value within = indexWithin(n, n.convert(indices, n.getI64Type()), size.value,
                               static_cast<double>(size.extent()));
    n.operands[0].value = n.sizes.give(n, x, axis, size.extent());
    n.operands[1].value = n.sizes.own(within, n.sizes.of(indices));
  }
  return n.sizes.give(n, buildAndCarrySizes(fixed, n, Across::Mask).front(), axis, size);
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
  for (int64_t axis : llvm::seq(first, first + length))
    x = hidePadding(n, x, axis);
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
  hideAllPadding(n);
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

/// For an operator that works along `axes` of input 0 and keeps the others, each row on its own.
Results rowByRow(const Operator &fixed, Node &n, ArrayRef<int64_t> axes) {
  Sizes sizes = n.sizes.of(n.input(0));
  requireSupport(n, llvm::none_of(axes, [&](int64_t axis) { return sizes[axis].value; }) &&
                        llvm::none_of(llvm::drop_begin(n.operands), [&](const TypedValue &other) {
                          return n.sizes.isBounded(other.value);
                        }));
  Results results = fixed.build(n);
  for (Value &result : results) {
    Sizes kept = n.sizes.of(result);
    for (auto [own, size] : llvm::zip(kept, sizes))
      own = size.value ? size : own;
    result = n.sizes.give(n, result, kept);
  }
  return results;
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
    Value holds = n.equal(clamped, asked), held = asked;
    if (!n.sizes.expectOnHost(n, holds, "k does not fit the axis")) {
      held = checked(n, clamped, holds, "k does not fit the axis");
      n.sizes.facts.confine(held, std::max<int64_t>(n.sizes.facts.of(clamped).max(), 0));
    }
    count = n.sizes.computed(n, held);
  }
  n.operands[1].value = vectorOf(n, whole.value ? std::min(count.bound, whole.bound) : count.bound);
  // The position of a lone element is a constant, which no size would reach.
  Results results = whole.extent() <= 1 ? rowByRow(fixed, n, axis) : buildAndCarrySizes(fixed, n);
  for (Value &result : results)
    result = result ? n.sizes.give(n, result, axis, count) : result;
  return results;
}

/// Zeros in the padding add nothing to any output.
Results transposedConvolution(const Operator &fixed, Node &n) {
  Sizes inputs;
  for (int64_t axis : llvm::seq<int64_t>(2, rankOf(n.inputOfRank(0, 3))))
    inputs.push_back(fillPadding(n, axis, n.getZeroAttr(elementOf(n.input(0)))));
  requireSupport(n, !n.sizes.isBounded(n.input(1)));
  Value y = buildAndCarrySizes(fixed, n).front();
  Shape strides = readSizes(n, "strides", inputs.size(), 1);
  for (auto [axis, input, stride] : llvm::zip(axisRange(2, rankOf(y)), inputs, strides)) {
    if (!input.value)
      continue;
    require(n.getInts("output_shape").empty(),
            "its padding would depend on the input's size; export it with explicit pads");
    int64_t extent = shapeOf(y)[axis];
    Value size = n.add(n.mul(input.value, static_cast<double>(stride)),
                       static_cast<double>(extent - input.extent() * stride));
    n.sizes.expectOnHost(n, n.less(0, size), "the padding leaves no output");
    y = n.sizes.give(n, y, axis, n.sizes.within(n.max(size, 0), extent));
  }
  return y;
}

/// Its indices count the elements of other rows and channels.
Results maxPool(const Operator &fixed, Node &n) {
  Sizes sizes = n.sizes.of(n.inputOfRank(0, 3));
  requireSupport(n,
                 !n.wants(1) || llvm::none_of(llvm::drop_begin(sizes), std::mem_fn(&Size::value)));
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

Results argExtreme(const Operator &fixed, Node &n) {
  Sizes sizes = n.sizes.of(n.input(0));
  n.sizes.expectOnHost(n,
                       n.less(0, sizes[resolveAxis(n.getInt("axis"), std::ssize(sizes))].scalar(n)),
                       "its axis is empty");
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// Rows are independent, and past its true length a row keeps its states.
Results recurrent(const Operator &fixed, Node &n) {
  enum Input : uint8_t { kX, kLengths = 4, kInitialH, kInitialC };
  bool isBatchFirst = n.getInt("layout") != 0;
  Sizes x = n.sizes.of(n.inputOfRank(kX, 3));
  const Size &steps = x[isBatchFirst ? 1 : 0];
  Size rows = x[isBatchFirst ? 0 : 1];
  const std::pair<Input, int64_t> batched[] = {{kX, isBatchFirst ? 0 : 1},
                                               {kLengths, 0},
                                               {kInitialH, isBatchFirst ? 0 : 1},
                                               {kInitialC, isBatchFirst ? 0 : 1}};
  for (auto [input, axis] : batched)
    if (n.has(input))
      rows = n.sizes.agree(n, rows, n.sizes.of(n.inputOfRank(input, axis + 1))[axis]);
  for (auto [input, axis] : batched) {
    if (!n.has(input))
      continue;
    Sizes sizes = n.sizes.of(n.input(input));
    sizes[axis] = rows.extent();
    if (input == kX)
      sizes[1 - axis] = steps.extent();
    n.operands[input].value = n.sizes.give(n, hidePadding(n, n.input(input)), sizes);
  }
  requireSupport(n, !n.hasBoundedInput());
  if (steps.value) {
    Value lengths = n.broadcast(steps.value, rows.extent());
    if (n.has(kLengths))
      lengths = n.min(n.convert(n.input(kLengths), n.getI64Type()), lengths);
    n.operands.resize(std::max<size_t>(n.operands.size(), kLengths + 1));
    n.operands[kLengths] = {lengths, onnx::TensorProto::INT64};
  }
  Results results = fixed.build(n);
  for (auto [index, result] : llvm::enumerate(results)) {
    Sizes sizes = n.sizes.of(result);
    sizes[isBatchFirst ? 0 : sizes.size() - 2] = rows;
    if (index == 0)
      sizes[isBatchFirst ? 1 : 0] = steps;
    result = n.sizes.give(n, result, sizes);
  }
  return results;
}

Results onLastTwoAxes(const Operator &fixed, Node &n) {
  int64_t rank = rankOf(n.inputOfRank(0, 2));
  return rowByRow(fixed, n, {rank - 2, rank - 1});
}

Results fourier(const Operator &fixed, Node &n) {
  return rowByRow(fixed, n, {fourierAxisOf(n), rankOf(n.input(0)) - 1});
}

/// For an operator whose results have the shape of input 0, and take nothing else from its extents.
Results likeInput(const Operator &fixed, Node &n) {
  Results results = fixed.build(n);
  for (Value &result : results)
    result = result ? n.sizes.give(n, result, n.sizes.of(n.input(0))) : result;
  return results;
}

/// It checks and wraps its indices by the extent of the cache.
Results tensorScatter(const Operator &fixed, Node &n) {
  requireSupport(n,
                 !n.sizes.of(n.input(0))[resolveAxis(n.getInt("axis"), rankOf(n.input(0)))].value);
  return buildAndCarrySizes(fixed, n);
}

Results masked(const Operator &fixed, Node &n) {
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

Results castLike(const Operator &fixed, Node &n) {
  n.operands[1].value = n.splat({}, n.getZeroAttr(elementOf(n.input(1))));
  return buildAndCarrySizes(fixed, n);
}

constexpr Rule kRules[] = {
    {"ArgMax", argExtreme},
    {"ArgMin", argExtreme},
    {"CastLike", castLike},
    {"ConvTranspose", transposedConvolution},
    {"DFT", fourier},
    {"Det", onLastTwoAxes},
    {"Dropout", likeInput},
    {"EyeLike", likeInput},
    {"GRU", recurrent},
    {"Gather", gather},
    {"GatherElements", gatherElements},
    {"GatherND", gatherND},
    {"LSTM", recurrent},
    {"MaxPool", maxPool},
    {"RNN", recurrent},
    {"Resize", resizeRule, 3, 4, Trigger::Ranges},
    {"STFT", onLastTwoAxes},
    {"Scatter", scatterElements},
    {"ScatterElements", scatterElements},
    {"ScatterND", scatterND},
    {"TensorScatter", tensorScatter},
    {"TopK", topK, 1, 2},
    {"Upsample", resizeRule},
    {"com.microsoft.GroupQueryAttention", masked, 6, 7, Trigger::Ranges},
};

} // namespace

ArrayRef<Rule> valueRules() { return kRules; }

} // namespace rx::import
