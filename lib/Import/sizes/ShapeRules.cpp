#include "Digits.h"
#include "Rules.h"

namespace rx::import {

bool isComputed(Node &n, size_t input) {
  if (!n.has(input) || n.constants.isKnown(n.input(input)))
    return false;
  return n.sizes.boundOf(n.outputName()) || !n.constants.isFixable(n.input(input));
}

bool followsRanges(Node &n, size_t input) {
  if (!n.sizes.host.isInUse() || !n.has(input))
    return false;
  Value list = n.input(input);
  return !isFloat(list) && !n.sizes.isBounded(list) && countOf(list) <= 2 * kMaxRank &&
         llvm::all_of(llvm::seq(countOf(list)),
                      [&](int64_t index) { return n.sizes.facts.formulaOf(list, index); }) &&
         !n.constants.isKnown(list);
}

Value settled(Node &n, Value scalar) {
  return n.sizes.facts.settle(n, scalar, n.outputName(), /*isUnsigned=*/false);
}

SmallVector<Value> scalarsOf(Node &n, StringRef name, size_t input) {
  if (isComputed(n, input))
    return scalarsOf(n, input);
  return llvm::map_to_vector(n.knownInts(name, input),
                             [&](int64_t number) { return Size(number).scalar(n); });
}

SmallVector<Value> scalarsOf(Node &n, size_t input) {
  Value list = n.input(input);
  require(!n.sizes.isBounded(list) && countOf(list) <= 2 * kMaxRank,
          "input {0} must be a list of up to {1} numbers, of fixed length", input, 2 * kMaxRank);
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
  if (splatOf(delta) != n.scalar(elementOf(delta), 1))
    steps = n.mul(steps, delta);
  return n.sizes.own(splatOf(start) == n.scalar(elementOf(start), 0) ? steps : n.add(steps, start),
                     size);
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
    Sizes sizes = n.sizes.of(x);
    Size period = sizes[axis], size = productOf(n, {period, repeats[axis]});
    if (!period.value && period.bound > 0) {
      sizes[axis] = size;
      x = n.sizes.own(n.viewAxis(x, axis, size.extent(), n.dim(axis) % period.bound), sizes);
      continue;
    }
    Value indices =
        n.binary<arith::RemSIOp>(n.positions(size.extent(), 0), n.max(period.scalar(n), 1));
    x = readAlong(n, x, axis, indices, size);
  }
  return x;
}

/// The size that makes `known` hold as many elements as `whole`.
Size inferSize(Node &n, Sizes whole, Sizes known) {
  HostSizes &host = n.sizes.host;
  Size all = productOf(n, whole);
  if (std::optional<Formula> rest = n.sizes.formulaOf(all);
      rest && n.sizes.formulaOf(productOf(n, known))) {
    rest = host.resolved(*rest);
    llvm::erase_if(known, [&](const Size &size) {
      std::optional<Formula> quotient =
          size.value ? rest->dividedBy(host.resolved(*n.sizes.formulaOf(size))) : std::nullopt;
      rest = quotient ? quotient : rest;
      return quotient.has_value();
    });
    whole = {n.sizes.within(host.scalarOf(n, *rest), all.bound)};
  }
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
      wanted.push_back(sizes[axis].compacted());
    } else {
      wanted.push_back(n.sizes.computed(n, scalar));
      // It would copy the input's size.
      if (fact.formula && !n.getInt("allowzero") &&
          (axis >= sizes.size() || !n.sizes.same(wanted.back(), sizes[axis].compacted()))) {
        Value holds = n.less(0, scalar);
        if (axis < sizes.size())
          holds = n.any(holds, n.equal(sizes[axis].scalar(n), 0));
        n.sizes.expectOnHost(n, holds, "a size is 0, which needs allowzero=1");
      }
    }
  }
  requireShape(extentsOf(wanted));
  if (inferred) {
    Size size = inferSize(n, sizes, wanted);
    wanted.insert(wanted.begin() + *inferred, size);
  }
  return reshapeInPlace(n, n.input(0), wanted);
}

Results flattenAround(const Operator &, Node &n) {
  Value x = n.input(0);
  int64_t axis =
      n.getInt("axis") == rankOf(x) ? rankOf(x) : resolveAxis(n.getInt("axis"), rankOf(x));
  Sizes sizes = n.sizes.of(x);
  return reshapeInPlace(n, x,
                        {productOf(n, ArrayRef(sizes).take_front(axis)),
                         productOf(n, ArrayRef(sizes).drop_front(axis))});
}

Results squeeze(const Operator &fixed, Node &n) {
  Sizes sizes = n.sizes.of(n.input(0));
  Shape axes = resolveAxes(n.knownInts("axes", 1), std::ssize(sizes));
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    if (!size.value)
      continue;
    require(!axes.empty() || n.sizes.facts.of(size.value).min() > 1,
            "without axes, its rank would depend on {0}",
            n.sizes.formulaOf(size) ? "a size that ranges" : "data");
    if (!llvm::is_contained(axes, axis))
      continue;
    if (n.sizes.agreeOnHost(n, size, 1))
      size = 1;
    require(size.extent() == 1, "axis {0} must have size 1, but {1}", axis,
            n.sizes.formulaOf(size) ? "it has a range, which a branch or a loop cannot narrow; "
                                      "give its dimension one size with --dim"
                                    : "data decides its size; Gather its first element instead");
  }
  n.operands[0].value = n.sizes.give(n, n.input(0), sizes);
  return buildAndCarrySizes(fixed, n);
}

Results concat(const Operator &, Node &n) {
  return concatenate(n, n.inputs(), resolveAxis(n.getInt("axis"), rankOf(n.input(0))));
}

constexpr Rule kRules[] = {
    {"Concat", concat},       {"ConstantOfShape", constantOfShape, 0, 1},
    {"Expand", expand, 1, 2}, {"Flatten", flattenAround},
    {"Range", range, 0, 3},   {"Reshape", reshape, 1, 2, Trigger::Ranges},
    {"Shape", shape},         {"Size", size},
    {"Squeeze", squeeze},     {"Tile", tile, 1, 2},
};

} // namespace

ArrayRef<Rule> shapeRules() { return kRules; }

} // namespace rx::import
