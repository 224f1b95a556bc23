#include "Rules.h"
#include "operators/Indexing.h"
#include "operators/Signal.h"
#include "operators/Window.h"

namespace rx::import {
namespace {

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
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(n.input(0)));
  Size whole = fillPadding(n, axis, lastInOrder(n, n.version() < 11 || n.getInt("largest") != 0));
  bool hasOperand = n.version() >= 10;
  Value asked;
  if (hasOperand) {
    n.scalarInput(1);
    asked = isComputed(n, 1) ? scalarsOf(n, 1).front() : sizesIn(n, 1).front().scalar(n);
  } else {
    asked = n.splat({}, n.getI64IntegerAttr(n.getInt("k")));
  }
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
  if (hasOperand)
    n.operands[1].value =
        vectorOf(n, whole.value ? std::min(count.bound, whole.bound) : count.bound);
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
    // Every length is checked, so those of the padding must be valid too.
    Value whole = input == kLengths
                      ? n.sizes.mask(n, n.input(input), n.getZeroAttr(elementOf(n.input(input))))
                      : hidePadding(n, n.input(input));
    n.operands[input].value = n.sizes.give(n, whole, sizes);
  }
  requireSupport(n, !n.hasBoundedInput());
  if (steps.value) {
    Value lengths = n.broadcast(steps.value, rows.extent());
    if (n.has(kLengths))
      lengths = checkedUpTo(n, n.input(kLengths), steps);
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
    {"LSTM", recurrent},
    {"MaxPool", maxPool},
    {"RNN", recurrent},
    {"Resize", resizeRule, 3, 4, Trigger::Ranges},
    {"STFT", onLastTwoAxes},
    {"TopK", topK, 1, 2},
    {"Upsample", resizeRule},
    {"com.microsoft.GroupQueryAttention", masked, 6, 7, Trigger::Ranges},
};

} // namespace

ArrayRef<Rule> valueRules() { return kRules; }

} // namespace rx::import
