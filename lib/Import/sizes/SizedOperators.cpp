// Each builder here stands in for the operator's own, which needs fixed sizes.

#include "SizedOperators.h"

#include "Arrange.h"
#include "CarrySizes.h"
#include "operators/Window.h"

namespace rx::import {
namespace {

/// Whether an input that decides the result's shape stays unknown until run time. A sample for it
/// is not used if `--bound` caps that shape.
bool isComputed(Node &n, size_t input) {
  if (!n.has(input) || n.constants.isKnown(n.input(input)))
    return false;
  return n.sizes.boundOf(n.outputName()) || !n.constants.isFixable(n.input(input));
}

/// The elements of a list of sizes or positions, as i64 scalars.
SmallVector<Value> scalarsOf(Node &n, size_t input) {
  Value list = n.input(input);
  require(!n.sizes.isBounded(list) && countOf(list) <= kMaxRank,
          "input {0} must be a list of up to {1} numbers, of fixed length", input, kMaxRank);
  list = n.convert(n.reshape(list, countOf(list)), n.getI64Type());
  return llvm::map_to_vector(llvm::seq(countOf(list)), [&](int64_t index) {
    return n.view(list, {}, n.getAffineConstantExpr(index));
  });
}

Sizes sizesIn(Node &n, size_t input) {
  if (!isComputed(n, input)) {
    Shape shape = n.knownInts(input);
    requireShape(shape);
    return {shape.begin(), shape.end()};
  }
  return llvm::map_to_vector<6>(scalarsOf(n, input),
                                [&](Value size) { return n.sizes.computed(n, size); });
}

/// The number that `scalar` is certain to be, or else the scalar itself.
Value settled(Node &n, Value scalar) {
  return n.sizes.facts.settle(n, scalar, n.outputName(), /*isUnsigned=*/false);
}

Value vectorOf(Node &n, ArrayRef<int64_t> numbers) {
  return n.constant(std::ssize(numbers), numbers);
}

Results shape(const Operator &fixed, Node &n) {
  // On a tensor whose extents are its axes' numbers, the operator says which axes it wants.
  Sizes sizes = n.sizes.of(n.input(0));
  n.operands[0].value = n.splat(axisRange(0, std::ssize(sizes)), n.getBoolAttr(false));
  Value axes = fixed.build(n).front();
  SmallVector<Value> parts;
  for (int64_t axis : n.constants.demand(axes).ints)
    parts.push_back(n.reshape(sizes[axis].scalar(n), 1));
  return parts.empty() ? axes : n.concat(parts, 0);
}

Results size(const Operator &, Node &n) { return productOf(n, n.sizes.of(n.input(0))).scalar(n); }

Results constantOfShape(const Operator &fixed, Node &n) {
  Sizes sizes = sizesIn(n, 0);
  n.operands[0].value = vectorOf(n, extentsOf(sizes));
  return n.sizes.give(n, fixed.build(n).front(), sizes);
}

/// The i64 that `scalar` equals, if it is a whole constant or was converted from an integer.
Value wholeNumberIn(Node &n, Value scalar) {
  if (!isFloat(scalar))
    return n.convert(scalar, n.getI64Type());
  if (auto number = dyn_cast_or_null<FloatAttr>(splatOf(scalar))) {
    bool isWhole = number.getValue().isInteger() && std::abs(number.getValueAsDouble()) < 0x1p24;
    return isWhole ? n.splat({}, n.scalar(n.getI64Type(), number.getValueAsDouble())) : Value();
  }
  auto conversion = scalar.getDefiningOp<arith::SIToFPOp>();
  return conversion ? n.convert(conversion.getIn(), n.getI64Type()) : Value();
}

Value lengthOfRange(Node &n, Value start, Value limit, Value delta) {
  auto whole = llvm::map_to_vector(ArrayRef{start, limit, delta},
                                   [&](Value scalar) { return wholeNumberIn(n, scalar); });
  if (!llvm::is_contained(whole, Value())) {
    Value isUp = settled(n, n.less(0, whole[2]));
    Value span = n.select(isUp, n.sub(whole[1], whole[0]), n.sub(whole[0], whole[1]));
    Value step = settled(n, n.max(n.select(isUp, whole[2], n.neg(whole[2])), 1));
    return n.binary<arith::DivSIOp>(n.add(n.max(span, 0), n.sub(step, 1)), step);
  }
  auto wide = [&](Value x) { return n.convert(x, n.getF64Type()); };
  Value length = n.make<math::CeilOp>(n.div(n.sub(wide(limit), wide(start)), wide(delta)));
  length = n.select(n.less(0, length), n.min(length, 2.0 * kMaxElements), 0);
  return n.convert(length, n.getI64Type());
}

Results range(const Operator &, Node &n) {
  Value start = n.scalarInput(0), delta = n.scalarInput(2);
  Size size = n.sizes.computed(n, lengthOfRange(n, start, n.scalarInput(1), delta));
  Value steps = n.convert(n.positions(size.extent(), 0), elementOf(start));
  return n.sizes.give(n, n.add(n.mul(steps, delta), start), size);
}

Results expand(const Operator &, Node &n) {
  Sizes wanted = sizesIn(n, 1);
  Value frame = n.sizes.give(n, n.splat(extentsOf(wanted), n.getBoolAttr(false)), wanted);
  SmallVector<Value> both{n.input(0), frame};
  Sizes sizes = broadcastTogether(n, both);
  requireShape(extentsOf(sizes));
  return n.sizes.give(n, n.broadcast(both.front(), extentsOf(sizes)), sizes);
}

Results tile(const Operator &, Node &n) {
  Value x = n.input(0);
  Sizes repeats = sizesIn(n, 1);
  require(std::ssize(repeats) == rankOf(x), "{0} repeats do not fit shape {1}", repeats.size(),
          describe(shapeOf(x)));
  for (int64_t axis : llvm::seq(rankOf(x))) {
    if (repeats[axis].extent() == 1)
      continue;
    Size period = n.sizes.of(x)[axis], size = productOf(n, {period, repeats[axis]});
    Value indices =
        n.binary<arith::RemSIOp>(n.positions(size.extent(), 0), n.max(period.scalar(n), 1));
    x = readAlong(n, x, axis, indices, size);
  }
  return x;
}

Value sliceAxis(Node &n, Value x, int64_t axis, Value start, Value end, int64_t step) {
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

  if (auto known = dyn_cast_or_null<IntegerAttr>(splatOf(first)); known && step > 0) {
    int64_t room = llvm::divideCeilSigned(shapeOf(x)[axis] - known.getInt(), step);
    Sizes sizes = n.sizes.of(x);
    sizes[axis] = kept;
    return n.sizes.give(n, n.viewAxis(x, axis, room, n.dim(axis) * step + known.getInt()), sizes);
  }
  Value steps = n.mul(n.positions(kept.extent(), 0), static_cast<double>(step));
  return readAlong(n, x, axis, n.add(steps, first), kept);
}

Results slice(const Operator &, Node &n) {
  auto listOf = [&](StringRef name, size_t input) {
    if (isComputed(n, input))
      return scalarsOf(n, input);
    return llvm::map_to_vector(n.knownInts(name, input), [&](int64_t number) {
      return n.splat({}, n.getI64IntegerAttr(number));
    });
  };
  Value x = n.input(0);
  SmallVector<Value> starts = listOf("starts", 1), ends = listOf("ends", 2);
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

/// The size that makes `known` hold as many elements as `whole`.
Size inferSize(Node &n, Sizes whole, Sizes known) {
  llvm::erase_if(known, [&](const Size &size) {
    auto *twin = llvm::find_if(whole, [&](const Size &own) { return n.sizes.same(own, size); });
    if (!size.value || twin == whole.end())
      return false;
    whole.erase(twin);
    return true;
  });
  int64_t least = 1;
  for (const Size &size : known)
    least *= size.value ? 1 : size.bound;
  require(least > 0, "a size of -1 cannot be inferred beside one of 0");
  Size total = productOf(n, whole);
  Value quotient =
      n.binary<arith::DivSIOp>(total.scalar(n), n.max(productOf(n, known).scalar(n), 1));
  return n.sizes.within(quotient, total.bound / least);
}

Results reshape(const Operator &, Node &n) {
  Sizes sizes = n.sizes.of(n.input(0)), wanted;
  if (!isComputed(n, 1))
    n.operands[1].value = vectorOf(n, n.knownInts(1));
  std::optional<size_t> inferred;
  for (auto [axis, scalar] : llvm::enumerate(scalarsOf(n, 1))) {
    Fact fact = n.sizes.facts.of(scalar);
    if (fact.isConstant() && fact.offset == -1 && !inferred) {
      inferred = axis;
    } else if (fact.isConstant() && fact.offset == 0 && !n.getInt("allowzero")) {
      require(axis < sizes.size(), "the input has no axis {0} to copy", axis);
      wanted.push_back(sizes[axis]);
    } else {
      wanted.push_back(n.sizes.computed(n, scalar));
    }
  }
  requireShape(extentsOf(wanted));
  if (inferred) {
    Size size = inferSize(n, sizes, wanted);
    wanted.insert(wanted.begin() + *inferred, size);
  }
  return reshapeTo(n, n.input(0), wanted);
}

Results flattenAround(const Operator &, Node &n) {
  Value x = n.input(0);
  int64_t axis =
      n.getInt("axis") == rankOf(x) ? rankOf(x) : resolveAxis(n.getInt("axis"), rankOf(x));
  Sizes sizes = n.sizes.of(x);
  return reshapeTo(n, x,
                   {productOf(n, ArrayRef(sizes).take_front(axis)),
                    productOf(n, ArrayRef(sizes).drop_front(axis))});
}

Results squeeze(const Operator &fixed, Node &n) {
  require(!n.knownInts("axes", 1).empty(), "without axes, its rank would depend on data");
  return buildAndCarrySizes(fixed, n);
}

Results concat(const Operator &, Node &n) {
  return concatenate(n, n.inputs(), resolveAxis(n.getInt("axis"), rankOf(n.input(0))));
}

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

Results elementwise(const Operator &fixed, Node &n) {
  SmallVector<Value> values;
  for (const TypedValue &operand : n.operands)
    values.push_back(operand.value ? operand.value : Size().scalar(n));
  broadcastTogether(n, values);
  for (auto [operand, value] : llvm::zip_equal(n.operands, values))
    if (operand.value)
      operand.value = value;
  return buildAndCarrySizes(fixed, n);
}

struct Rule {
  StringLiteral name;
  Results (*build)(const Operator &fixed, Node &);
  /// The inputs from `first` up to `end` decide the result's shape.
  size_t first = 0, end = 0;
};

constexpr Rule kRules[] = {
    {"CastLike", castLike},
    {"Concat", concat},
    {"ConstantOfShape", constantOfShape, 0, 1},
    {"Conv", convolution<false>},
    {"ConvTranspose", convolution<true>},
    {"Expand", expand, 1, 2},
    {"Flatten", flattenAround},
    {"Gather", gather},
    {"GatherND", gatherND},
    {"Pad", pad},
    {"Range", range, 0, 3},
    {"ReduceMean", mean},
    {"Reshape", reshape},
    {"ScatterND", scatterND},
    {"Shape", shape},
    {"Size", size},
    {"Slice", slice, 1, 3},
    {"Squeeze", squeeze},
    {"Tile", tile, 1, 2},
    {"TopK", topK, 1, 2},
};

/// These use no extent but to index with it, so they may read across a true size.
constexpr StringLiteral kMasking[] = {
    "ArgMax",         "ArgMin",       "CumProd",         "CumSum",    "Einsum",
    "GatherElements", "Gemm",         "LogSoftmax",      "MatMul",    "ReduceL1",
    "ReduceL2",       "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMin",
    "ReduceProd",     "ReduceSum",    "ReduceSumSquare", "Scatter",   "ScatterElements",
    "Softmax"};

/// These are right wherever a true size only passes through them.
constexpr StringLiteral kCarrying[] = {"AveragePool",
                                       "BatchNormalization",
                                       "DequantizeLinear",
                                       "GlobalAveragePool",
                                       "GlobalMaxPool",
                                       "InstanceNormalization",
                                       "LayerNormalization",
                                       "LpNormalization",
                                       "MaxPool",
                                       "OneHot",
                                       "QuantizeLinear",
                                       "RMSNormalization",
                                       "RoiAlign",
                                       "Split",
                                       "Transpose",
                                       "Trilu",
                                       "Unsqueeze"};

bool isIn(ArrayRef<Operator> family, const Operator &entry) {
  return llvm::any_of(family, [&](const Operator &member) { return &member == &entry; });
}

} // namespace

Results buildWithSizes(const Operator &entry, Node &n) {
  bool isBounded = n.hasBoundedInput();
  for (const Rule &rule : kRules)
    if (rule.name == entry.name &&
        (isBounded || llvm::any_of(llvm::seq(rule.first, rule.end),
                                   [&](size_t input) { return isComputed(n, input); })))
      return rule.build(entry, n);
  if (!isBounded || isIn(controlOperators(), entry) || isIn(selectionOperators(), entry) ||
      isIn(sequenceOperators(), entry) || isIn(suppressionOperators(), entry))
    return entry.build(n);
  if (isIn(elementwiseOperators(), entry))
    return elementwise(entry, n);
  if (llvm::is_contained(kMasking, entry.name))
    return buildAndCarrySizes(entry, n, Across::Mask);
  // A pool's indices count the elements of other channels.
  require((isIn(activationOperators(), entry) || isIn(castOperators(), entry) ||
           llvm::is_contained(kCarrying, entry.name)) &&
              !(entry.name == "MaxPool" && n.wants(1)),
          "{0}", kBoundedInputRefusal);
  return buildAndCarrySizes(entry, n);
}

} // namespace rx::import
