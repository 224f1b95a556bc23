#include "Rotary.h"

#include "Attention.h"

namespace rx::import {

Rotation Rotation::at(Node &n, Value positions, Value cosines, Value sines, bool isInterleaved) {
  require(rankOf(positions) == 2 && rankOf(cosines) == 2,
          "position_ids {0} and cos_cache {1} must both be matrices", describe(shapeOf(positions)),
          describe(shapeOf(cosines)));
  requireShapeOf(sines, shapeOf(cosines), "sin_cache");
  return {n.take(cosines, 0, positions), n.take(sines, 0, positions), isInterleaved};
}

Value Rotation::apply(Node &n, Value x) const {
  Shape shape(shapeOf(x));
  int64_t pairs = shapeOf(cosines).back(), channels = shape.back();
  require(shape.size() == 4 && pairs > 0 && 2 * pairs <= channels,
          "cannot turn {0} pairs of channels in shape {1}", pairs, describe(shape));
  shape[3] = 2 * pairs;
  AffineExpr channel = n.dim(3), pair = isInterleaved ? channel.floorDiv(2) : channel % pairs;
  AffineExpr half = isInterleaved ? channel % 2 : channel.floorDiv(pairs);
  auto spread = [&](Value table) {
    if (rankOf(table) == 3)
      table = fitAxis(n, fitAxis(n, table, 0, x, 0), 1, x, 2);
    return n.view(n.stretch(table, {shape[0], shape[2], pairs}), shape, {n.dim(0), n.dim(2), pair});
  };
  Value own = n.viewAxis(x, 3, shape[3], channel);
  Value partner =
      n.viewAxis(x, 3, shape[3], channel + (1 - half * 2) * (isInterleaved ? 1 : pairs));
  Value signs =
      n.view(n.splat({}, n.scalar(elementOf(x), -1)), shape, {}, -half, n.scalar(elementOf(x), 1));
  Value straight = n.mul(own, spread(cosines));
  Value crossed = n.mul(partner, spread(sines));
  Value turned = n.add(straight, n.mul(crossed, signs));
  return n.concat({turned, n.viewAxis(x, 3, channels - shape[3], channel + shape[3])}, 3);
}

namespace {

/// Applies to input 0 the rotation that `rotationFor` gives for its number of positions.
Value rotateInput(Node &n, int64_t heads, function_ref<Rotation(const Size &)> rotationFor) {
  bool isMerged = rankOf(n.inputOfRank(0, 3)) == 3;
  Value x = isMerged ? splitHeads(n, n.input(0), heads) : n.input(0);
  requireSupport(n, !sizesOf(n, x).back().value);
  Rotation rotation = rotationFor(sizesOf(n, x)[2]);
  int64_t turned = n.getInt("rotary_embedding_dim"), pairs = (turned ? turned : shapeOf(x)[3]) / 2;
  require(pairs > 0 && pairs <= shapeOf(rotation.cosines)[2],
          "cos_cache has {0} columns, but {1} pairs of channels turn", shapeOf(rotation.cosines)[2],
          pairs);
  for (Value *table : {&rotation.cosines, &rotation.sines})
    *table = n.viewAxis(*table, 2, pairs, n.dim(2));
  Value y = rotation.apply(n, x);
  return isMerged ? mergeHeads(n, y) : y;
}

Results rotaryEmbedding(Node &n) {
  bool isInterleaved = n.getInt("interleaved");
  return rotateInput(n, n.getInt("num_heads"), [&](const Size &) {
    if (n.has(3))
      return Rotation::at(n, n.input(3), n.input(1), n.input(2), isInterleaved);
    requireShapeOf(n.input(2), shapeOf(n.inputOfRank(1, 3)), "sin_cache");
    return Rotation{n.input(1), n.input(2), isInterleaved};
  });
}

Results runtimeRotaryEmbedding(Node &n) {
  require(!n.getInt("is_packed_batching"), "is_packed_batching is not supported; pad the batch");
  require(n.getFloat("scale") == 1, "a scale is not supported; multiply the caches by it");
  int64_t heads = n.getInt("num_heads");
  if (int64_t pairs = shapeOf(n.inputOfRank(2, 2))[1]; heads == 0 && pairs > 0)
    heads = shapeOf(n.inputOfRank(0, 3))[2] / (2 * pairs);
  return rotateInput(n, heads, [&](const Size &length) {
    Value positions = n.input(1);
    // A single number is the position of the first token.
    if (countOf(positions) == 1)
      positions = n.add(withSizes(n, n.positions({1, length.extent()}, 1), {1, length}),
                        n.convert(n.scalarInput(1), n.getI64Type()));
    return Rotation::at(n, positions, n.input(2), n.input(3), n.getInt("interleaved"));
  });
}

constexpr Operator kOperators[] = {
    {"RotaryEmbedding", 23, rotaryEmbedding},
    {"com.microsoft.RotaryEmbedding",
     1,
     runtimeRotaryEmbedding,
     {"input:F position_ids:I cos_cache:F sin_cache:F", "output:F",
      "interleaved:int is_packed_batching:int num_heads:int rotary_embedding_dim:int "
      "scale:float=1"}},
};

} // namespace

ArrayRef<Operator> rotaryOperators() { return kOperators; }

} // namespace rx::import
