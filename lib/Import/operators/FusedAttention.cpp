// ONNX Runtime's attention operators.
#include "Activation.h"
#include "Attention.h"
#include "Contraction.h"
#include "Indexing.h"
#include "Rotary.h"
#include "sizes/Arrange.h"
#include "sizes/Caches.h"

namespace rx::import {
namespace {

void requireAbsent(bool isPresent, StringRef feature) {
  require(!isPresent, "{0} is not supported; export the model without it", feature);
}

Value columns(Node &n, Value x, int64_t first, int64_t count) {
  int64_t axis = rankOf(x) - 1;
  require(count >= 0 && count <= shapeOf(x)[axis] - first, "shape {0} has too few columns",
          describe(shapeOf(x)));
  return n.viewAxis(x, axis, count, n.dim(axis) + first);
}

/// Whether each key is padding, by any of the forms that the mask may have.
Value findPadding(Node &n, const Scores &scores, Value mask) {
  int64_t batch = scores.shape()[0];
  ArrayRef<int64_t> shape = shapeOf(mask);
  if (shape.size() == 2)
    return n.less(n.reshape(mask, {shape[0], 1, 1, shape[1]}), 1);
  if (shape.size() == 3)
    return n.less(n.reshape(mask, {shape[0], 1, shape[1], shape[2]}), 1);
  require(shape.size() == 1 && (shape[0] == batch || shape[0] == 2 * batch),
          "a mask of shape {0} is not supported; use [batch, keys]", describe(shape));
  // Where each sequence ends, and then perhaps where each starts.
  auto edge = [&](int64_t first) {
    return scores.perBatch(columns(n, mask, first, batch), "mask");
  };
  Value isAfter = n.compare(Relation::LessOrEqual, edge(0), scores.keyIndices());
  return shape[0] == batch ? isAfter : n.any(isAfter, n.less(scores.keyIndices(), edge(batch)));
}

/// What Attention and MultiHeadAttention share. `past` keys come before the first query.
Value attendWithMask(Node &n, Value queries, Value keys, Value values, const Size &past,
                     size_t mask, size_t bias) {
  Scores scores(n, queries, keys, values, scaleFor(n, queries));
  if (n.has(bias))
    scores.add(n.input(bias));
  if (n.has(mask)) {
    Value penalty = n.splat({}, n.scalar(elementOf(queries), n.getFloat("mask_filter_value")));
    scores.add(n.select(findPadding(n, scores, n.input(mask)), penalty, 0));
  }
  if (n.getInt("unidirectional") && scores.shape()[2] > 1) {
    Value reach = n.add(past.scalar(n), 1);
    // A lone query sees every key, which matters only if they are not its own.
    if (Size count = scores.queryCount();
        count.value &&
        !n.sizes.same(scores.keyCount(),
                      n.sizes.within(n.add(past.scalar(n), count.value), kMaxElements)))
      reach = n.select(n.less(1, count.value), reach, scores.keyCount().operand());
    scores.keep(n.less(scores.leads(), n.sizes.within(reach, kMaxElements).operand()));
  }
  return mergeHeads(n, scores.attend(scores.weights()));
}

Results projectedAttention(Node &n) {
  enum Input : uint8_t { kX, kWeights, kBias, kMask, kPast, kAttentionBias, kPastLength };
  requireAbsent(n.getInt("past_present_share_buffer"), "past_present_share_buffer");
  requireAbsent(n.getInt("do_rotary"), "do_rotary");
  Value x = asFactor(n, n.inputOfRank(kX, 3));
  Value all = addRowBias(n, matMul(n, x, asFactor(n, n.inputOfRank(kWeights, 2))), kBias);
  Shape sizes = n.getInts("qkv_hidden_sizes");
  if (sizes.empty())
    sizes.assign(3, shapeOf(all).back() / 3);
  SmallVector<Value> parts;
  int64_t first = 0;
  for (int64_t size : sizes) {
    parts.push_back(splitHeads(n, columns(n, all, first, size), n.getInt("num_heads")));
    first += size;
  }
  require(parts.size() == 3 && first == shapeOf(all).back(),
          "{0} columns do not split into queries, keys and values", shapeOf(all).back());
  Size past;
  if (n.has(kPast)) {
    Value both = n.inputOfRank(kPast, 5);
    require(shapeOf(both)[0] == 2, "past {0} must hold keys and values", describe(shapeOf(both)));
    past = sizesOf(n, both)[3];
    for (int64_t half : {0, 1})
      parts[1 + half] =
          afterPast(n, n.take(both, 0, n.splat({}, n.getI64IntegerAttr(half))), parts[1 + half]);
  }
  Value y = attendWithMask(n, parts[0], parts[1], parts[2], past, kMask, kAttentionBias);
  if (!n.wants(1))
    return y;
  auto stackable = [&](Value x) {
    Shape shape{1};
    llvm::append_range(shape, shapeOf(x));
    return n.broadcast(x, shape);
  };
  return {y, n.concat({stackable(parts[1]), stackable(parts[2])}, 0)};
}

/// Appends each of the `count` tensors in `x`, which is [batch, position, head, count, channel].
void unpack(Node &n, Value x, int64_t count, SmallVector<Value> &parts) {
  ArrayRef<int64_t> shape = shapeOf(x);
  require(shape.size() == 5 && shape[3] == count, "shape {0} does not pack {1} tensors",
          describe(shape), count);
  for (int64_t part : llvm::seq(count))
    parts.push_back(n.reshape(n.take(x, 3, n.splat({}, n.getI64IntegerAttr(part))),
                              {shape[0], shape[1], shape[2] * shape[4]}));
}

Results multiHeadAttention(Node &n) {
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kBias,
    kMask,
    kAttentionBias,
    kPastKey,
    kPastValue,
    kPastLength,
    kBeams
  };
  requireAbsent(n.has(kPastLength) || n.has(kBeams), "a cache that is updated in place");
  require(n.has(kPastKey) == n.has(kPastValue), "past_key and past_value must come together");
  SmallVector<Value> parts;
  if (!n.has(kKey)) {
    unpack(n, n.input(kQuery), 3, parts);
  } else if (!n.has(kValue)) {
    parts = {n.inputOfRank(kQuery, 3)};
    unpack(n, n.input(kKey), 2, parts);
  } else {
    parts = {n.inputOfRank(kQuery, 3), n.inputOfRank(kKey, 3), n.inputOfRank(kValue, 3)};
  }
  int64_t first = 0;
  for (Value &part : parts) {
    // Keys and values that are split into heads come from a cache, and have their bias already.
    if (rankOf(part) == 4)
      continue;
    int64_t size = shapeOf(part).back();
    if (n.has(kBias))
      part = n.add(part, columns(n, n.inputOfRank(kBias, 1), first, size));
    part = splitHeads(n, part, n.getInt("num_heads"));
    first += size;
  }
  Value keys = afterPast(n, kPastKey, parts[1]), values = afterPast(n, kPastValue, parts[2]);
  Size past = n.has(kPastKey) ? sizesOf(n, n.input(kPastKey))[2] : 0;
  return {attendWithMask(n, parts[0], keys, values, past, kMask, kAttentionBias), keys, values};
}

/// Each batch has its own number of tokens in a cache of a fixed size.
class GroupQueryAttention {
public:
  static Results build(Node &n) { return GroupQueryAttention(n).attend(); }

private:
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotalLength,
    kCosines,
    kSines,
    kPositions,
    kAttentionBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths
  };

  explicit GroupQueryAttention(Node &n) : n(n) {
    requireAbsent(n.has(kKeyScale) || n.has(kValueScale), "a quantized cache");
    requireAbsent(n.has(kQueryNorm) || n.has(kKeyNorm), "a norm of queries and keys");
    requireAbsent(n.getInt("sliding_window_cache"), "sliding_window_cache");
    require(n.has(kPastKey) == n.has(kPastValue), "past_key and past_value must come together");
    readOperands();
    readLengths();
    if (n.getInt("do_rotary"))
      rotate();
  }

  void readOperands() {
    int64_t heads = n.getInt("num_heads"), groups = n.getInt("kv_num_heads");
    requireSize({heads, groups});
    if (n.has(kKey)) {
      queries = splitHeads(n, n.input(kQuery), heads);
      keys = splitHeads(n, n.input(kKey), groups);
      values = splitHeads(n, n.input(kValue), groups);
    } else {
      Value all = splitHeads(n, n.input(kQuery), heads + 2 * groups);
      queries = n.viewAxis(all, 1, heads, n.dim(1));
      keys = n.viewAxis(all, 1, groups, n.dim(1) + heads);
      values = n.viewAxis(all, 1, groups, n.dim(1) + heads + groups);
    }
    batch = sizesOf(n, queries)[0];
    length = sizesOf(n, queries)[2];
    requireShapeOf(keys, {batch.extent(), groups, length.extent(), shapeOf(queries)[3]},
                   "the split keys");
    requireShapeOf(values, shapeOf(keys), "the split values");
  }

  void readLengths() {
    pastRoom = n.has(kPastKey) ? sizesOf(n, n.inputOfRank(kPastKey, 4))[2] : 0;
    Value given = n.convert(n.scalarInput(kTotalLength), n.getI64Type());
    total = n.sizes.facts.of(given).formula ? n.sizes.computed(n, given) : n.knownInt(kTotalLength);
    if (length.value || total.value)
      requireSupport(n, n.sizes.expectOnHost(n, n.less(length.scalar(n), n.add(total.scalar(n), 1)),
                                             "total_sequence_length is less than the new tokens"));
    else
      require(length.bound <= total.bound && total.bound <= kMaxElements,
              "total_sequence_length is {0}, but there are {1} new tokens", total.bound,
              length.bound);
    auto perBatch = [&](Input input) {
      require(countOf(n.input(input)) == batch.extent(), "lengths {0} do not fit a batch of {1}",
              describe(shapeOf(n.input(input))), batch.bound);
      return n.reshape(n.input(input), batch.extent());
    };
    ends = n.add(checkedUpTo(n, perBatch(kLastPositions), total, -1), 1);
    counts = n.has(kQueryLengths) ? checkedUpTo(n, perBatch(kQueryLengths), length)
                                  : n.min(ends, length.operand());
    mostPast = pastRoom;
    if (!n.has(kQueryLengths))
      mostPast = n.sizes.within(n.min(pastRoom.scalar(n), n.sub(total.scalar(n), length.scalar(n))),
                                pastRoom.bound);
    starts = checkedUpTo(n, n.sub(ends, counts), mostPast);
    isInPlace = pastRoom.value && !n.has(kQueryLengths) && isCache(n.sizes, n.input(kPastKey));
    if (isInPlace)
      requireOneStart();
  }

  /// In place, the new tokens of every batch follow the whole past. Any other run fails.
  void requireOneStart() {
    Value sum = n.add(pastRoom.scalar(n), length.scalar(n));
    requireSupport(n, n.sizes.expectOnHost(n, n.equal(total.scalar(n), sum),
                                           "total_sequence_length must be the past and the new "
                                           "tokens for a cache in place"));
    Value zeros = checkedUpTo(n, n.sub(n.sub(ends, counts), pastRoom.scalar(n)), 0);
    starts = n.add(zeros, pastRoom.scalar(n));
    ends = n.add(zeros, ends);
    mostPast = pastRoom;
  }

  void rotate() {
    Shape shape = extentsOf({batch, length});
    Value steps = withSizes(n, n.positions(shape, 1), {batch, length});
    Value positions = n.add(n.broadcast(starts, shape, 0), steps);
    if (n.has(kPositions)) {
      positions = n.convert(n.inputOfRank(kPositions, 1), n.getI64Type());
      Fact isPrompt = n.sizes.facts.of(n.equal(total.scalar(n), length.scalar(n)));
      // Of a prompt's positions, only the very first is read.
      if ((!isPrompt.isConstant() || isPrompt.offset != 0) && !n.has(kQueryLengths) &&
          countOf(positions) > 0) {
        Value first = bySizes(n, positions, [&](ArrayRef<Value>) {
          return n.view(positions, {}, Indices(rankOf(positions), n.getAffineConstantExpr(0)));
        });
        positions = isPrompt.isConstant() ? n.add(first, steps)
                                          : n.select(n.equal(total.scalar(n), length.scalar(n)),
                                                     n.add(first, steps), positions);
      }
    }
    Rotation rotation = Rotation::at(n, positions, n.input(kCosines), n.input(kSines),
                                     n.getInt("rotary_interleaved"));
    queries = rotation.apply(n, queries);
    keys = rotation.apply(n, keys);
  }

  /// The old tokens, the new ones, and zeros in place of whatever follows them.
  Value extend(Input past, Value update) {
    if (isInPlace) {
      if (length.bound > 1) {
        Value steps = withSizes(n, n.positions(extentsOf({batch, length}), 1), {batch, length});
        Value isNew = n.less(steps, n.broadcast(counts, shapeOf(steps), 0));
        update = n.select(n.broadcast(isNew, shapeOf(update), {0, 2}), update, 0);
      }
      return afterPast(n, past, update);
    }
    Shape shape(shapeOf(update));
    shape[2] = pastRoom.extent();
    Value cache = n.has(past) ? n.input(past) : n.splat(shape, n.scalar(elementOf(update), 0));
    requireShapeOf(cache, shape, "the past");
    Sizes sizes = sizesOf(n, update), old = sizesOf(n, cache);
    if (n.has(past))
      sizes[0] = n.sizes.agree(n, sizes[0], old[0]);
    requireSupport(n, !old[1].value && !old[3].value && !sizes[1].value && !sizes[3].value &&
                          (!n.has(past) || n.sizes.same(sizesOf(n, cache)[2], pastRoom)));
    n.sizes.agree(n, sizes[2], length);
    sizes[2] = n.sizes.within(n.max(pastRoom.scalar(n), total.scalar(n)),
                              std::max(pastRoom.bound, total.bound));
    requireShape(shape = extentsOf(sizes));
    return bySizes(n, {cache, update}, [&](ArrayRef<Value>) {
      cache = pastRoom.bound == 0
                  ? n.splat(shape, n.scalar(elementOf(update), 0))
                  : n.view(cache, shape, n.dims(4), pastRoom.extent() - 1 - n.dim(2));
      Value isOld = n.less(n.positions(shape, 2), n.broadcast(starts, shape, 0));
      return n.sizes.own(overwrite(n, n.select(isOld, cache, 0), update, 2, starts, counts), sizes);
    });
  }

  Results attend() {
    Value allKeys = extend(kPastKey, keys), allValues = extend(kPastValue, values);
    if (isInPlace)
      total = sizesOf(n, allKeys)[2];
    auto used = [&](Value x, int64_t axis) {
      Size size = sizesOf(n, x)[axis];
      if (size.value || total.value)
        requireSupport(n, n.sizes.expectOnHost(n, n.less(total.scalar(n), n.add(size.scalar(n), 1)),
                                               "an input does not cover all tokens"));
      else
        require(size.bound >= total.bound, "shape {0} does not cover {1} tokens",
                describe(shapeOf(x)), total.bound);
      return bySizes(n, x, [&](ArrayRef<Value>) { return n.sizes.give(n, x, axis, total); });
    };
    Scores scores(n, queries, used(allKeys, 2), used(allValues, 2), scaleFor(n, queries));
    scores.cap();
    if (n.has(kAttentionBias))
      scores.add(used(n.inputOfRank(kAttentionBias, 4), 3));
    Value isVisible = n.less(scores.keyIndices(), scores.perBatch(ends, "seqlens_k"));
    if (n.getInt("causal")) {
      // This bound is the same for all batches, so the kernel can skip what lies beyond it.
      Operand limit = static_cast<double>(mostPast.bound + 1);
      if (mostPast.value)
        limit = n.add(mostPast.value, 1);
      scores.keep(n.less(scores.leads(), limit));
      Value leads = n.sub(scores.leads(), scores.perBatch(starts, "seqlens_k"));
      isVisible = n.less(leads, 1);
      if (int64_t window = std::min(n.getInt("local_window_size"), total.bound); window > 0)
        isVisible = n.both(isVisible, n.less(static_cast<double>(-window), leads));
    }
    scores.keep(isVisible);

    Value sinks;
    if (n.has(kSinks))
      requireShapeOf(sinks = n.input(kSinks), scores.shape()[1], "head_sink");
    else if (n.getInt("smooth_softmax") == 1)
      sinks = n.splat(scores.shape()[1], n.scalar(elementOf(queries), 0));
    return {mergeHeads(n, scores.attend(scores.weights(sinks))), allKeys, allValues};
  }

  Node &n;
  Value queries, keys, values;
  Size batch, length, total, pastRoom, mostPast;
  /// Where each batch's new tokens start and end in the cache, and how many they are.
  Value starts, ends, counts;
  bool isInPlace = false;
};

constexpr Operator kOperators[] = {
    {"com.microsoft.Attention",
     1,
     projectedAttention,
     {"input:F weights:F bias:F? mask_index:I? past:F? attention_bias:F? past_sequence_length:I?",
      "output:F present:F?",
      "num_heads:int! qkv_hidden_sizes:ints scale:float unidirectional:int do_rotary:int "
      "rotary_embedding_dim:int mask_filter_value:float=-10000 past_present_share_buffer:int"}},
    {"com.microsoft.GroupQueryAttention",
     1,
     GroupQueryAttention::build,
     {"query:F key:F? value:F? past_key:F? past_value:F? seqlens_k:I total_sequence_length:I "
      "cos_cache:F? sin_cache:F? position_ids:I2? attention_bias:F? head_sink:F? k_scale:T? "
      "v_scale:T? q_norm_weight:F? k_norm_weight:F? query_seqlens:I?",
      "output:F present_key:F? present_value:F? output_qk:F?",
      "num_heads:int! kv_num_heads:int! scale:float softcap:float causal:int=1 "
      "local_window_size:int=-1 do_rotary:int rotary_interleaved:int smooth_softmax:int "
      "qk_output:int sliding_window_cache:int k_quant_type:string v_quant_type:string "
      "kv_cache_bit_width:int qk_norm_epsilon:float q_norm_epsilon:float k_norm_epsilon:float"}},
    {"com.microsoft.MultiHeadAttention",
     1,
     multiHeadAttention,
     {"query:F key:F? value:F? bias:F? key_padding_mask:I? attention_bias:F? past_key:F? "
      "past_value:F? past_sequence_length:I? cache_indirection:I?",
      "output:F present_key:F? present_value:F? qk:F2?",
      "num_heads:int! scale:float unidirectional:int mask_filter_value:float=-10000"}},
};

} // namespace

ArrayRef<Operator> fusedAttentionOperators() { return kOperators; }

} // namespace rx::import
