#include "Operators.h"

namespace rx::import {
namespace {

using Axes = ArrayRef<int64_t>;

/// The variance comes from the centred values: E[x²] - E[x]² would cancel.
struct Moments {
  Moments(Node &n, Value x, Axes axes)
      : mean(n.mean(x, axes)), centred(n.sub(x, n.unreduce(mean, shapeOf(x), axes))),
        variance(n.mean(n.mul(centred, centred), axes)) {}

  Value mean, centred, variance;
};

Value inverseRoot(Node &n, Value variance) {
  return n.make<math::RsqrtOp>(n.add(variance, n.getFloat("epsilon")));
}

Value scaleRows(Node &n, Value x, Value factors, Axes axes) {
  return n.mul(x, n.unreduce(factors, shapeOf(x), axes));
}

Value standardize(Node &n, Value x, Axes axes) {
  Moments moments(n, x, axes);
  return scaleRows(n, moments.centred, inverseRoot(n, moments.variance), axes);
}

/// Input `index`, which has one element per channel of input 0, in that input's element type.
Value channelVector(Node &n, size_t index) {
  Value x = n.input(0), vector = n.input(index);
  require(shapeOf(vector) == shapeOf(x).slice(1, 1),
          "input {0} has shape {1}, but there are {2} channels", index, describe(shapeOf(vector)),
          shapeOf(x)[1]);
  return n.convert(vector, elementOf(x));
}

Value alongChannels(Node &n, Value vector) { return n.broadcast(vector, shapeOf(n.input(0)), 1); }

Value scaleAndShift(Node &n, Value x, Value scale) {
  Value scaled = n.mul(x, alongChannels(n, scale));
  return n.add(scaled, alongChannels(n, channelVector(n, 2)));
}

Shape allButChannels(Value x) {
  Shape axes = axisRange(0, rankOf(x));
  axes.erase(axes.begin() + 1);
  return axes;
}

Results batchNormalization(Node &n) {
  Value x = n.inputOfRank(0, 2), mean = channelVector(n, 3), variance = channelVector(n, 4);
  auto finish = [&](Value centred, Value spread) {
    Value inverse = inverseRoot(n, spread);
    return scaleAndShift(n, centred, n.mul(channelVector(n, 1), inverse));
  };
  if (!n.getInt("training_mode"))
    return finish(n.sub(x, alongChannels(n, mean)), variance);
  Moments batch(n, x, allButChannels(x));
  auto update = [&](Value running, Value current) {
    Value kept = n.mul(running, n.getFloat("momentum"));
    return n.convert(n.add(kept, n.mul(current, 1 - n.getFloat("momentum"))),
                     elementOf(n.input(3)));
  };
  return {finish(batch.centred, batch.variance), update(mean, batch.mean),
          update(variance, batch.variance)};
}

Results instanceNormalization(Node &n) {
  Value x = n.inputOfRank(0, 2), standard = standardize(n, x, axisRange(2, rankOf(x)));
  return scaleAndShift(n, standard, channelVector(n, 1));
}

Results groupNormalization(Node &n) {
  Value x = n.inputOfRank(0, 2);
  int64_t groups = n.getInt("num_groups"), channels = shapeOf(x)[1];
  require(groups > 0 && channels % groups == 0, "{0} channels do not make {1} groups", channels,
          groups);
  Value grouped = n.reshape(x, {shapeOf(x)[0], groups, countOf(shapeOf(x).drop_front()) / groups});
  Value standard = n.reshape(standardize(n, grouped, 2), shapeOf(x));
  return scaleAndShift(n, standard, channelVector(n, 1));
}

Shape trailingAxes(Node &n) {
  int64_t rank = rankOf(n.input(0));
  return axisRange(resolveAxis(n.getInt("axis"), rank), rank);
}

Results layerNormalization(Node &n) {
  Value x = n.input(0);
  Shape axes = trailingAxes(n), kept(shapeOf(x));
  Moments moments(n, x, axes);
  Value inverse = inverseRoot(n, moments.variance),
        y = scaleRows(n, moments.centred, inverse, axes);
  y = n.mul(y, n.stretch(n.input(1), shapeOf(x)));
  if (n.has(2))
    y = n.add(y, n.stretch(n.input(2), shapeOf(x)));
  std::fill(kept.begin() + axes.front(), kept.end(), 1);
  auto statistic = [&](Value row) {
    return n.convert(n.unreduce(row, kept, axes), n.getF32Type());
  };
  return {y, statistic(moments.mean), statistic(inverse)};
}

Results rmsNormalization(Node &n) {
  Value x = n.input(0), scale = n.stretch(n.input(1), shapeOf(x));
  Shape axes = trailingAxes(n);
  Value y = scaleRows(n, x, inverseRoot(n, n.mean(n.mul(x, x), axes)), axes);
  return n.mul(n.convert(y, elementOf(scale)), scale);
}

Results meanVarianceNormalization(Node &n) {
  Value x = n.input(0);
  Shape axes = resolveAxes(n.getInts("axes"), rankOf(x));
  if (axes.empty())
    axes = axisRange(0, rankOf(x));
  Moments moments(n, x, axes);
  return n.div(moments.centred,
               n.unreduce(n.add(n.sqrt(moments.variance), 1e-9), shapeOf(x), axes));
}

Results lpNormalization(Node &n) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(x)), p = n.getInt("p");
  require(p == 1 || p == 2, "p is {0}, but must be 1 or 2", p);
  Value norm = p == 1 ? n.sum(n.abs(x), axis) : n.sqrt(n.sum(n.mul(x, x), axis));
  return n.div(x, n.unreduce(n.select(n.equal(norm, 0), 1, norm), shapeOf(x), axis));
}

Results localResponseNormalization(Node &n) {
  Value x = n.inputOfRank(0, 2);
  int64_t size = n.getInt("size"), rank = rankOf(x);
  require(size > 0 && size <= kMaxElements, "size {0} is out of range", size);
  Shape shape(shapeOf(x));
  shape.push_back(size);
  Indices at = n.dims(rank);
  at[1] = at[1] + n.dim(rank) - (size - 1) / 2;
  Value energy = n.sum(n.view(n.mul(x, x), shape, at, {at[1], shape[1] - 1 - at[1]}), rank);
  Value base =
      n.add(n.mul(energy, n.getFloat("alpha") / static_cast<double>(size)), n.getFloat("bias"));
  return n.div(x, n.binary<math::PowFOp>(base, n.getFloat("beta")));
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", 7, batchNormalization},
    {"GroupNormalization", 21, groupNormalization},
    {"InstanceNormalization", 6, instanceNormalization},
    {"LRN", 1, localResponseNormalization},
    {"LayerNormalization", 17, layerNormalization},
    {"LpNormalization", 1, lpNormalization},
    {"MeanVarianceNormalization", 9, meanVarianceNormalization},
    {"RMSNormalization", 23, rmsNormalization},
};

} // namespace

ArrayRef<Operator> normalizationOperators() { return kOperators; }

} // namespace rx::import
