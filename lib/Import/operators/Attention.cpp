#include "Attention.h"

#include "Contraction.h"
#include "Indexing.h"
#include "Reduction.h"
#include "sizes/Arrange.h"

namespace rx::import {

Value splitHeads(Node &n, Value x, int64_t heads) {
  ArrayRef<int64_t> shape = shapeOf(x);
  require(shape.size() == 3 && heads > 0 && shape[2] > 0 && shape[2] % heads == 0,
          "shape {0} does not split into {1} heads", describe(shape), heads);
  int64_t size = shape[2] / heads;
  return n.view(x, {shape[0], heads, shape[1], size},
                {n.dim(0), n.dim(2), n.dim(1) * size + n.dim(3)});
}

Value mergeHeads(Node &n, Value x) {
  ArrayRef<int64_t> shape = shapeOf(x);
  return n.reshape(n.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Value afterPast(Node &n, Value past, Value x) {
  return bySizes(n, {past, x}, [&](ArrayRef<Value> parts) { return concatenate(n, parts, 2); });
}

Value afterPast(Node &n, size_t past, Value x) {
  return n.has(past) ? afterPast(n, n.inputOfRank(past, 4), x) : x;
}

double scaleFor(Node &n, Value queries) {
  double scale = n.getFloat("scale");
  requireSupport(n, !sizesOf(n, queries).back().value);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(shapeOf(queries).back()));
}

/// `x` as [batch, group, head of the group, position, channel].
static Value inGroups(Node &n, Value x, int64_t groups) {
  ArrayRef<int64_t> shape = shapeOf(x);
  return n.reshape(x, {shape[0], groups, shape[1] / groups, shape[2], shape[3]});
}

Scores::Scores(Node &n, Value queries, Value keys, Value values, double scale) : n(n) {
  if (llvm::all_equal({rankOf(queries), rankOf(keys), rankOf(values), int64_t{4}})) {
    keys = fitAxis(n, keys, 0, queries, 0);
    values = fitAxis(n, fitAxis(n, values, 0, keys, 0), 2, keys, 2);
  }
  this->values = n.convert(values, elementOf(queries));
  ArrayRef<int64_t> q = shapeOf(queries), k = shapeOf(keys), v = shapeOf(values);
  require(q.size() == 4 && k.size() == 4 && v.size() == 4 && k.drop_back() == v.drop_back() &&
              q[0] == k[0] && k[1] > 0 && q[1] % k[1] == 0 && q[3] == k[3],
          "queries {0}, keys {1} and values {2} do not fit together", describe(q), describe(k),
          describe(v));
  Shape shape{q[0], q[1], q[2], k[2]};
  requireSize(shape);
  queries = asFactor(n, queries);
  keys = asFactor(n, keys);
  Value dots = n.contract(inGroups(n, queries, k[1]), {0, 1, 2, 3, 5}, keys, {0, 1, 4, 5}, 5);
  scores = n.mul(n.reshape(dots, shape), scale);
}

Value Scores::keyIndices() const { return n.positions(shape()[3], 0); }

Value Scores::leads() const {
  Value keys = n.positions(shape().take_back(2), 1);
  return n.sub(keys, n.positions(shape().take_back(2), 0));
}

Value Scores::perBatch(Value vector, StringRef name) const {
  if (rankOf(vector) > 0)
    vector = fitAxis(n, vector, 0, scores, 0);
  require(countOf(vector) == shape()[0], "{0} has shape {1}, but there are {2} batches", name,
          describe(shapeOf(vector)), shape()[0]);
  return n.reshape(n.convert(vector, n.getI64Type()), {shape()[0], 1, 1, 1});
}

void Scores::cap() {
  if (double limit = n.getFloat("softcap"); limit > 0)
    scores = n.mul(n.make<math::TanhOp>(n.div(scores, limit)), limit);
}

void Scores::add(Value bias) {
  scores = n.add(scores, stretchLike(n, n.convert(bias, elementOf(scores)), scores));
}

void Scores::keep(Value isVisible) {
  scores = n.select(stretchLike(n, isVisible, scores), scores, -INFINITY);
}

Value Scores::weights(Value sinks) const {
  if (!sinks)
    return softmax(n, scores, 3);
  sinks = n.broadcast(sinks, shape().drop_back(), 1);
  Value peak = n.max(n.reduce(Combiner::Max, scores, 3), sinks);
  Value powers = n.exp(n.sub(scores, n.unreduce(peak, shape(), 3)));
  Value total = n.sum(powers, 3);
  return n.div(powers, n.unreduce(n.add(total, n.exp(n.sub(sinks, peak))), shape(), 3));
}

Value Scores::attend(Value weights) const {
  Shape result(shape());
  result[3] = shapeOf(values)[3];
  Value grouped = inGroups(n, weights, shapeOf(values)[1]);
  return n.reshape(n.contract(grouped, {0, 1, 2, 3, 5}, values, {0, 1, 5, 4}, 5), result);
}

namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

/// The mask, with the keys that it leaves out hidden.
Value readMask(Node &n, const Size &keys) {
  Value mask = n.inputOfRank(kMask, 1);
  if (!elementOf(mask).isInteger(1))
    mask = n.convert(mask, elementOf(n.input(kQuery)), n.isUnsigned(kMask));
  TypedAttr hidden = n.scalar(elementOf(mask), isFloat(mask) ? -INFINITY : 0);
  Sizes sizes = sizesOf(n, mask);
  Size given = std::exchange(sizes.back(), keys);
  if (!given.value && !keys.value && given.bound >= keys.bound)
    return mask;
  bool isWhole = n.sizes.same(given, keys);
  if (given.value || keys.value)
    requireSupport(n, isWhole ||
                          n.sizes.expectOnHost(n, n.less(given.scalar(n), n.add(keys.scalar(n), 1)),
                                               "the mask is longer than the keys"));
  return bySizes(n, mask, [&](ArrayRef<Value>) {
    if (isWhole)
      return n.sizes.give(n, mask, sizes);
    Indices at = n.dims(rankOf(mask));
    return n.sizes.own(n.view(maskPadding(n, mask, rankOf(mask) - 1, given, hidden),
                              extentsOf(sizes), at, given.extent() - 1 - at.back(), hidden),
                       sizes);
  });
}

/// Returns which scores are left, or null if each query is sure to keep one.
Value applyMasks(Node &n, Scores &scores) {
  int64_t left = -1, right = -1;
  if (n.version() >= 25) {
    left = n.getInt("left_window_size");
    right = n.getInt("right_window_size");
  }
  require(left >= -1 && right >= -1, "a window size must be at least -1");
  if (n.getInt("is_causal"))
    right = 0;

  Value visible;
  auto note = [&](Value isVisible) {
    for (int64_t axis : llvm::seq(std::min<int64_t>(rankOf(isVisible), 4)))
      isVisible = fitAxis(n, isVisible, rankOf(isVisible) - 1 - axis, scores.get(), 3 - axis);
    visible = visible ? n.both(visible, isVisible) : isVisible;
  };
  auto keep = [&](Value isVisible) {
    scores.keep(isVisible);
    note(isVisible);
  };
  if (n.has(kMask)) {
    Value mask = readMask(n, scores.keyCount());
    if (isFloat(mask)) {
      scores.add(mask);
      note(n.equal(n.equal(mask, -INFINITY), 0));
    } else {
      keep(mask);
    }
  }
  Value leads = scores.leads();
  if (n.has(kLengths)) {
    Value lengths =
        scores.perBatch(checkedUpTo(n, n.input(kLengths), scores.keyCount()), "nonpad_kv_seqlen");
    keep(n.less(scores.keyIndices(), lengths));
    leads = n.sub(leads, n.sub(lengths, scores.queryCount().operand()));
  } else if (n.has(kPastKey)) {
    leads = n.sub(leads, sizesOf(n, n.input(kPastKey))[2].operand());
  }
  bool canHideRows = visible || left >= 0;
  auto reach = [](int64_t size) { return static_cast<double>(std::min(size, kMaxElements) + 1); };
  if (right >= 0)
    keep(n.less(leads, reach(right)));
  if (left >= 0)
    keep(n.less(-reach(left), leads));
  if (Size keys = scores.keyCount(); keys.value && canHideRows && !n.has(kMask))
    note(withSizes(n, n.splat(keys.extent(), n.getBoolAttr(true)), keys));
  return canHideRows ? visible : Value();
}

Results attention(Node &n) {
  require(n.has(kPastKey) == n.has(kPastValue), "past_key and past_value must come together");
  require(!n.has(kPastKey) || !n.has(kLengths), "nonpad_kv_seqlen cannot come with past_key");
  bool isMerged = rankOf(n.input(kQuery)) == 3;
  auto read = [&](Input input, StringRef heads) {
    return isMerged ? splitHeads(n, n.input(input), n.getInt(heads)) : n.inputOfRank(input, 4);
  };
  Value queries = read(kQuery, "q_num_heads");
  Value keys = afterPast(n, kPastKey, read(kKey, "kv_num_heads"));
  Value values = afterPast(n, kPastValue, read(kValue, "kv_num_heads"));
  Scores scores(n, queries, keys, values,
                n.find("scale") ? n.getFloat("scale") : scaleFor(n, queries));
  SmallVector<Value> stages{scores.get()};
  scores.cap();
  stages.push_back(scores.get());
  Value visible = applyMasks(n, scores), weights = scores.weights();
  // A query that sees no key gives zeros.
  if (visible) {
    int64_t last = rankOf(visible) - 1;
    Shape rows(shapeOf(visible));
    rows[last] = 1;
    Value seesAny = n.unreduce(n.extreme(Combiner::Max, visible, last), rows, last);
    weights = n.select(n.equal(seesAny, 0), 0, weights);
  }
  stages.append({scores.get(), weights});
  int64_t shown = n.getInt("qk_matmul_output_mode");
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode must be from 0 to 3");
  Value y = scores.attend(weights);
  return {isMerged ? mergeHeads(n, y) : y, keys, values, stages[shown]};
}

constexpr Operator kOperators[] = {
    {"Attention", 23, attention},
};

} // namespace

ArrayRef<Operator> attentionOperators() { return kOperators; }

} // namespace rx::import
