#include "Rules.h"

namespace rx::import {

bool isComputed(Node &n, size_t input) {
  if (!n.has(input) || n.constants.isKnown(n.input(input)))
    return false;
  return n.sizes.boundOf(n.outputName()) || !n.constants.isFixable(n.input(input));
}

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

namespace {

/// The number that `scalar` is certain to be, or else the scalar itself.
Value settled(Node &n, Value scalar) {
  return n.sizes.facts.settle(n, scalar, n.outputName(), /*isUnsigned=*/false);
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

constexpr Rule kRules[] = {
    {"Concat", concat},       {"ConstantOfShape", constantOfShape, 0, 1},
    {"Expand", expand, 1, 2}, {"Flatten", flattenAround},
    {"Range", range, 0, 3},   {"Reshape", reshape},
    {"Shape", shape},         {"Size", size},
    {"Slice", slice, 1, 3},   {"Squeeze", squeeze},
    {"Tile", tile, 1, 2},
};

} // namespace

ArrayRef<Rule> shapeRules() { return kRules; }

} // namespace rx::import
