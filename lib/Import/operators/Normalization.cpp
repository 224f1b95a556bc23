#include "Activation.h"
#include "sizes/CarrySizes.h"

namespace rx::import {
namespace {

using Axes = ArrayRef<int64_t>;

/// The variance comes from the centred values: E[x²] - E[x]² would cancel.
struct Moments {
  Moments(Node &n, Value x, Axes axes)
      : mean(meanOf(n, x, axes)), centred(n.sub(x, n.unreduce(mean, shapeOf(x), axes))),
        variance(meanOf(n, n.mul(centred, centred), axes)) {}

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

/// Opset 7 can give each element of an image its own statistics.
Value normalizeEachElement(Node &n) {
  Value x = n.inputOfRank(0, 2);
  for (size_t index : llvm::seq<size_t>(1, 5))
    requireShapeOf(n.input(index), shapeOf(x).drop_front(), "without spatial, each parameter");
  Value centred = n.sub(x, n.input(3));
  return n.add(n.mul(centred, n.mul(n.input(1), inverseRoot(n, n.input(4)))), n.input(2));
}

Results batchNormalization(Node &n) {
  if (n.find("spatial") && !n.getInt("spatial"))
    return normalizeEachElement(n);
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

Value standardizeGroups(Node &n, Value x, int64_t groups) {
  int64_t channels = shapeOf(x)[1];
  require(groups > 0 && channels % groups == 0, "{0} channels do not make {1} groups", channels,
          groups);
  Shape grouped{shapeOf(x)[0], groups, channels / groups};
  // An image whose sizes vary has padding along each of its axes, so they stay apart.
  if (llvm::any_of(llvm::drop_begin(sizesOf(n, x), 2), std::mem_fn(&Size::value)))
    llvm::append_range(grouped, shapeOf(x).drop_front(2));
  else
    grouped.back() *= countOf(shapeOf(x).drop_front(2));
  Value y = standardize(n, n.reshape(x, grouped), axisRange(2, std::ssize(grouped)));
  return n.reshape(y, shapeOf(x));
}

Results groupNormalization(Node &n) {
  Value standard = standardizeGroups(n, n.inputOfRank(0, 2), n.getInt("num_groups"));
  return scaleAndShift(n, standard, channelVector(n, 1));
}

/// Before opset 21, a whole group shares its scale and its shift.
Results groupNormalizationByGroup(Node &n) {
  int64_t groups = n.getInt("num_groups");
  Value y = standardizeGroups(n, n.inputOfRank(0, 2), groups);
  auto perGroup = [&](size_t input, StringRef name) {
    requireShapeOf(n.input(input), groups, name);
    return n.view(n.input(input), shapeOf(y),
                  delinearize(n.dim(1), {groups, shapeOf(y)[1] / groups})[0]);
  };
  y = n.mul(y, perGroup(1, "scale"));
  return n.add(y, perGroup(2, "bias"));
}

/// ONNX Runtime's, which may add a skip and a bias first, and apply Swish last.
Results fusedGroupNorm(Node &n) {
  Value x = n.input(0);
  require(rankOf(x) == 4, "shape {0} must have rank 4", describe(shapeOf(x)));
  bool isChannelsLast = n.getInt("channels_last");
  Shape shape(shapeOf(x));
  int64_t axis = isChannelsLast ? 3 : 1;
  auto perChannel = [&](size_t input, StringRef name) {
    requireShapeOf(n.input(input), shape[axis], name);
    return n.broadcast(n.convert(n.input(input), elementOf(x)), shape, axis);
  };
  if (n.has(3) && rankOf(n.input(3)) == 2)
    x = n.add(x, n.broadcast(n.stretch(n.input(3), {shape[0], shape[axis]}), shape, {0, axis}));
  else if (n.has(3))
    x = n.add(x, n.stretch(n.input(3), shape));
  if (n.has(4))
    x = n.add(x, perChannel(4, "bias"));
  Value y =
      standardizeGroups(n, isChannelsLast ? n.transpose(x, {0, 3, 1, 2}) : x, n.getInt("groups"));
  y = n.mul(isChannelsLast ? n.transpose(y, {0, 2, 3, 1}) : y, perChannel(1, "gamma"));
  y = n.add(y, perChannel(2, "beta"));
  return {n.getInt("activation") ? swish(n, y) : y, x};
}

Shape trailingAxes(Node &n) {
  int64_t rank = rankOf(n.input(0));
  return axisRange(resolveAxis(n.getInt("axis"), rank), rank);
}

/// A value for each row of `x`, as an output.
Value statistic(Node &n, Value rows, Value x, Axes axes) {
  Shape kept(shapeOf(x));
  std::fill(kept.begin() + axes.front(), kept.end(), 1);
  return n.convert(n.unreduce(rows, kept, axes), n.getF32Type());
}

/// The result, the means and the inverse deviations. The input after `scale` is the shift.
Results normalizeLayer(Node &n, Value x, Axes axes, size_t scale) {
  Moments moments(n, x, axes);
  Value inverse = inverseRoot(n, moments.variance),
        y = scaleRows(n, moments.centred, inverse, axes);
  y = n.mul(y, n.stretch(n.input(scale), shapeOf(x)));
  if (n.has(scale + 1))
    y = n.add(y, n.stretch(n.input(scale + 1), shapeOf(x)));
  return {y, statistic(n, moments.mean, x, axes), statistic(n, inverse, x, axes)};
}

/// The result, and the inverse root of each mean square.
Results normalizeRms(Node &n, Value x, Axes axes, size_t scaleInput) {
  Value scale = n.stretch(n.input(scaleInput), shapeOf(x));
  Value inverse = inverseRoot(n, meanOf(n, n.mul(x, x), axes));
  Value y = n.mul(n.convert(scaleRows(n, x, inverse, axes), elementOf(scale)), scale);
  return {y, statistic(n, inverse, x, axes)};
}

Results layerNormalization(Node &n) { return normalizeLayer(n, n.input(0), trailingAxes(n), 1); }
Results rmsNormalization(Node &n) { return normalizeRms(n, n.input(0), trailingAxes(n), 1); }

Value withSkip(Node &n, size_t bias) {
  Value x = n.inputOfRank(0, 1);
  return addRowBias(n, n.add(x, stretchLike(n, n.input(1), x)), bias);
}

Results skipLayerNormalization(Node &n) {
  Value sum = withSkip(n, 4);
  Results results = normalizeLayer(n, sum, rankOf(sum) - 1, 2);
  results.push_back(sum);
  return results;
}

Results skipRmsNormalization(Node &n) {
  Value sum = withSkip(n, 3);
  Results results = normalizeRms(n, sum, rankOf(sum) - 1, 2);
  return {results[0], n.splatLike(results[1], 0), results[1], sum};
}

Results embedLayerNormalization(Node &n) {
  enum Input : uint8_t {
    kWords,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kScale,
    kShift,
    kMask,
    kPositions
  };
  ArrayRef<int64_t> shape = shapeOf(n.input(kWords));
  require(shape.size() == 2, "input_ids {0} must be a matrix", describe(shape));
  auto embed = [&](Input table, Value ids) {
    require(rankOf(n.input(table)) == 2, "embedding {0} must be a matrix",
            describe(shapeOf(n.input(table))));
    return n.take(n.input(table), 0, stretchLike(n, ids, n.input(kWords)));
  };
  Value sum = embed(kWordTable, n.input(kWords));
  Sizes sizes = sizesOf(n, n.input(kWords));
  if (sizes[1].value && !n.has(kPositions))
    n.sizes.expectOnHost(
        n,
        n.less(sizes[1].value,
               static_cast<double>(shapeOf(n.inputOfRank(kPositionTable, 1))[0] + 1)),
        "there are more tokens than positions");
  sum = n.add(sum, embed(kPositionTable, n.has(kPositions)
                                             ? n.input(kPositions)
                                             : withSizes(n, n.positions(shape, 1), sizes)));
  if (n.has(kSegments))
    sum = n.add(sum, embed(kSegmentTable, n.input(kSegments)));
  Type integer = elementOf(n.input(kWords));
  Value lengths = withSizes(n, n.splat(shape[0], n.getZeroAttr(integer)), sizes[0]);
  if (n.has(kMask))
    lengths =
        n.sum(n.convert(n.equal(stretchLike(n, n.input(kMask), n.input(kWords)), 1), integer), 1);
  return {normalizeLayer(n, sum, 2, kScale).front(), lengths, sum};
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
    // libonnx refuses its own definition of this one, as deprecated.
    {"GroupNormalization",
     18,
     groupNormalizationByGroup,
     {"X:F scale:F bias:F", "Y:F", "num_groups:int! epsilon:float=1e-5"}},
    {"GroupNormalization", 21, groupNormalization},
    {"InstanceNormalization", 6, instanceNormalization},
    {"LRN", 1, localResponseNormalization},
    // ONNX Runtime's optimiser writes this into models of any opset.
    {"LayerNormalization",
     1,
     layerNormalization,
     {"X:F Scale:F2 B:F2?", "Y:F2 Mean:F3? InvStdDev:F3?",
      "axis:int=-1 epsilon:float=1e-5 stash_type:int"}},
    {"LayerNormalization", 17, layerNormalization},
    {"LpNormalization", 1, lpNormalization},
    {"MeanVarianceNormalization", 9, meanVarianceNormalization},
    {"RMSNormalization", 23, rmsNormalization},
    {"SimplifiedLayerNormalization",
     1,
     rmsNormalization,
     {"X:F scale:F2", "Y:F2 inv_std_var:F3?", "axis:int=-1 epsilon:float=1e-5 stash_type:int"}},
    {"com.microsoft.EmbedLayerNormalization",
     1,
     embedLayerNormalization,
     {"input_ids:I segment_ids:I? word_embedding:F position_embedding:F segment_embedding:F? "
      "gamma:F beta:F mask:I? position_ids:I?",
      "output:F mask_index:I? embedding_sum:F?", "epsilon:float=1e-12 mask_index_type:int"}},
    {"com.microsoft.GroupNorm",
     1,
     fusedGroupNorm,
     {"X:F gamma:F2 beta:F2", "Y:F",
      "groups:int! activation:int! channels_last:int=1 epsilon:float=1e-5"}},
    {"com.microsoft.SkipGroupNorm",
     1,
     fusedGroupNorm,
     {"X:F gamma:F2 beta:F2 skip:F bias:F?", "Y:F S:F?",
      "groups:int! activation:int! channels_last:int=1 epsilon:float=1e-5"}},
    {"com.microsoft.SkipLayerNormalization",
     1,
     skipLayerNormalization,
     {"input:F skip:F gamma:F beta:F? bias:F?", "output:F mean:F2? inv_std_var:F2? sum:F?",
      "epsilon:float=1e-12"}},
    {"com.microsoft.SkipSimplifiedLayerNormalization",
     1,
     skipRmsNormalization,
     {"input:F skip:F gamma:F bias:F?", "output:F mean:F2? inv_std_var:F2? sum:F?",
      "epsilon:float=1e-12"}},
};

} // namespace

ArrayRef<Operator> normalizationOperators() { return kOperators; }

} // namespace rx::import
