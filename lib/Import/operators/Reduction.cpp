#include "Reduction.h"

#include "Operators.h"

#include "rx/IR/Scan.h"
#include "sizes/CarrySizes.h"

namespace rx::import {
namespace {

using Axes = ArrayRef<int64_t>;

Value keepDims(Node &n, Value reduced, Axes axes) {
  Shape shape(shapeOf(n.input(0)));
  for (int64_t axis : axes)
    shape[axis] = 1;
  return n.getInt("keepdims") ? n.unreduce(reduced, shape, axes) : reduced;
}

template <Value (*function)(Node &, Value, Axes)>
Results reduction(Node &n) {
  Value x = n.input(0);
  Shape axes = resolveAxes(n.knownInts("axes", 1), rankOf(x));
  if (axes.empty() && !n.getInt("noop_with_empty_axes"))
    axes = axisRange(0, rankOf(x));
  return keepDims(n, function(n, x, axes), axes);
}

/// Lets `function`, which needs floats, take integers too.
template <Value (*function)(Node &, Value, Axes)>
Value inFloats(Node &n, Value x, Axes axes) {
  Value wide = isFloat(x) ? x : n.convert(x, n.getF64Type(), n.isUnsigned());
  return n.convert(function(n, wide, axes), elementOf(x), false, n.isUnsigned());
}

Value sum(Node &n, Value x, Axes axes) { return n.sum(x, axes); }
Value product(Node &n, Value x, Axes axes) { return n.reduce(Combiner::Mul, x, axes); }
Value mean(Node &n, Value x, Axes axes) { return meanOf(n, x, axes, n.isUnsigned()); }
Value sumSquare(Node &n, Value x, Axes axes) { return n.sum(n.mul(x, x), axes); }
Value l1(Node &n, Value x, Axes axes) { return n.sum(n.isUnsigned() ? x : n.abs(x), axes); }
Value l2(Node &n, Value x, Axes axes) { return n.sqrt(sumSquare(n, x, axes)); }
Value logSum(Node &n, Value x, Axes axes) { return n.log(n.sum(x, axes)); }

template <Combiner kind>
Value extreme(Node &n, Value x, Axes axes) {
  return n.extreme(kind, x, axes, n.isUnsigned());
}

Value logSumExp(Node &n, Value x, Axes axes) {
  // An infinite maximum is the answer, and subtracting it would give NaN.
  Value peak = n.reduce(Combiner::Max, x, axes);
  Value shift = n.select(n.less(n.abs(peak), INFINITY), peak, 0);
  return n.add(logSum(n, n.exp(n.sub(x, n.unreduce(shift, shapeOf(x), axes))), axes), shift);
}

template <Combiner kind>
Results argExtreme(Node &n) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(x));
  require(shapeOf(x)[axis] > 0, "axis {0} is empty", axis);
  Value best = extreme<kind>(n, x, axis);
  Value index =
      n.locate(x, best, n.positions(shapeOf(x), axis), axis, n.getInt("select_last_index"));
  return keepDims(n, index, axis);
}

/// Before opset 13, these operators act on `axis` and all later axes together.
template <Value (*function)(Node &, Value, Axes)>
Results overRows(Node &n) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(x));
  return function(n, x, axisRange(axis, n.version() < 13 ? rankOf(x) : axis + 1));
}

Value minusMax(Node &n, Value x, Axes axes) {
  return n.sub(x, n.unreduce(n.reduce(Combiner::Max, x, axes), shapeOf(x), axes));
}

Value logSoftmax(Node &n, Value x, Axes axes) {
  return withPaddingFilled(n, x, axes, n.scalar(elementOf(x), -INFINITY), [&](Value filled) {
    Value shifted = minusMax(n, filled, axes);
    return n.sub(shifted, n.unreduce(logSum(n, n.exp(shifted), axes), shapeOf(x), axes));
  });
}

Value hardmax(Node &n, Value x, Axes axes) {
  ArrayRef<int64_t> shape = shapeOf(x), row = shape.slice(axes.front(), axes.size());
  Value order = n.broadcast(n.reshape(n.positions(countOf(row), 0), row), shape, axes);
  return withPaddingFilled(n, x, axes, n.scalar(elementOf(x), -INFINITY), [&](Value filled) {
    Value first = n.locate(filled, n.reduce(Combiner::Max, filled, axes), order, axes);
    return n.convert(n.equal(order, n.unreduce(first, shape, axes)), elementOf(x));
  });
}

template <Combiner kind>
Results cumulative(Node &n) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.knownInt(1), rankOf(x)), extent = shapeOf(x)[axis];
  auto orient = [&](Value y) {
    return n.getInt("reverse") ? n.viewAxis(y, axis, extent, extent - 1 - n.dim(axis)) : y;
  };
  TypedAttr identity = identityOf(kind, elementOf(x));
  auto accumulate = [&](Value terms) {
    terms = orient(terms);
    if (n.getInt("exclusive")) {
      Indices before = n.dims(rankOf(x));
      before[axis] = before[axis] - 1;
      terms = n.view(terms, shapeOf(x), before, before[axis], identity);
    }
    return orient(n.make<ScanOp>(kind, terms, axis, nullptr));
  };
  // A plain scan meets the padding last.
  return n.getInt("reverse") || n.getInt("exclusive")
             ? withPaddingFilled(n, x, axis, identity, accumulate)
             : accumulate(x);
}

constexpr Operator kOperators[] = {
    {"ArgMax", 1, argExtreme<Combiner::Max>},
    {"ArgMin", 1, argExtreme<Combiner::Min>},
    {"CumProd", 26, cumulative<Combiner::Mul>},
    {"CumSum", 11, cumulative<Combiner::Add>},
    {"Hardmax", 1, overRows<hardmax>},
    {"LogSoftmax", 1, overRows<logSoftmax>},
    {"ReduceL1", 1, reduction<l1>},
    {"ReduceL2", 1, reduction<inFloats<l2>>},
    {"ReduceLogSum", 1, reduction<inFloats<logSum>>},
    {"ReduceLogSumExp", 1, reduction<inFloats<logSumExp>>},
    {"ReduceMax", 1, reduction<extreme<Combiner::Max>>},
    {"ReduceMean", 1, reduction<mean>},
    {"ReduceMin", 1, reduction<extreme<Combiner::Min>>},
    {"ReduceProd", 1, reduction<product>},
    {"ReduceSum", 1, reduction<sum>},
    {"ReduceSumSquare", 1, reduction<sumSquare>},
    {"Softmax", 1, overRows<softmax>},
};

} // namespace

Value softmax(Node &n, Value x, Axes axes) {
  return withPaddingFilled(n, x, axes, n.scalar(elementOf(x), -INFINITY), [&](Value filled) {
    Value weights = n.exp(minusMax(n, filled, axes));
    return n.div(weights, n.unreduce(n.sum(weights, axes), shapeOf(x), axes));
  });
}

ArrayRef<Operator> reductionOperators() { return kOperators; }

} // namespace rx::import
