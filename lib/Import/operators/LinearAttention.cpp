// Each token decays a state S and adds k ⊗ u to it, where u is its value or, by the delta rule,
// β (v - Sᵀk). All tokens of a chunk are computed together from the state before it, so only the
// chunks follow one another. Tensors are [batch * head, chunk, query head, token, channel].
#include "Attention.h"
#include "Contraction.h"
#include "rx/IR/Scan.h"

namespace rx::import {
namespace {

constexpr int64_t kChunkLength = 64;

class LinearAttention {
public:
  static Results build(Node &n) { return LinearAttention(n).run(); }

private:
  enum Input : uint8_t { kQuery, kKey, kValue, kState, kDecay, kRate };

  explicit LinearAttention(Node &n) : n(n), heads(n.getInt("kv_num_heads")) {
    StringRef rule = n.getChoice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    require(n.has(kDecay) == rule.starts_with("gated") && n.has(kRate) == rule.ends_with("delta"),
            "decay must come with a gated rule, beta with a delta rule, and neither otherwise");
    int64_t queryHeads = n.getInt("q_num_heads");
    require(heads > 0 && queryHeads % heads == 0, "q_num_heads must be a multiple of kv_num_heads");
    Value split = splitHeads(n, n.input(kQuery), queryHeads);
    batch = shapeOf(split)[0];
    length = shapeOf(split)[2];
    require(length > 0 && length <= kMaxLinearAttentionTokens,
            "there are {0} tokens, but must be 1 to {1}", length, kMaxLinearAttentionTokens);
    chunks = llvm::divideCeilSigned(length, kChunkLength);
    chunkLength = std::min(length, kChunkLength);
    queries = inChunks(n.input(kQuery), queryHeads / heads);
    keys = inChunks(n.input(kKey));
    require(shapeOf(keys)[4] == shapeOf(queries)[4], "queries and keys must have equal head sizes");
    if (n.has(kDecay))
      sumDecays();
  }

  /// The last chunk is padded with zeros, which leave the state as it is.
  Value inChunks(Value x, int64_t group = 1) {
    x = splitHeads(n, x, heads * group);
    require(shapeOf(x)[0] == batch && shapeOf(x)[2] == length,
            "all inputs must have {0} batches of {1} tokens", batch, length);
    AffineExpr token = n.dim(1) * chunkLength + n.dim(3);
    Indices guard;
    if (chunks * chunkLength > length)
      guard.push_back(length - 1 - token);
    return n.view(x, {batch * heads, chunks, group, chunkLength, shapeOf(x)[3]},
                  {n.dim(0).floorDiv(heads), n.dim(0) % heads * group + n.dim(2), token, n.dim(4)},
                  guard);
  }

  /// These sums are subtracted from one another, so they are finite and in float64.
  void sumDecays() {
    constexpr double kLeastLog = -1000;
    Value logs = inChunks(n.input(kDecay));
    require(shapeOf(logs)[4] == 1 || shapeOf(logs)[4] == shapeOf(keys)[4],
            "decay must have one element for each head, or for each channel of the keys");
    logs = n.convert(n.max(logs, kLeastLog), n.getF64Type());
    logDecays = n.make<ScanOp>(Combiner::Add, logs, 3, nullptr);
  }

  Value factorOf(Value logs) { return n.exp(n.convert(logs, elementOf(keys))); }
  Value lastToken(Value x) { return n.viewAxis(x, 3, 1, n.getAffineConstantExpr(chunkLength - 1)); }
  Value transposed(Value x) { return n.transpose(x, {0, 1, 2, 4, 3}); }
  /// `x` times the decay from the start of its chunk.
  Value decayed(Value x) { return logDecays ? n.mul(x, factorOf(logDecays)) : x; }

  /// The product of each token of `x` with each key up to it, decayed from the one to the other.
  Value meetKeys(Value x) {
    Value products;
    if (logDecays && shapeOf(logDecays)[4] > 1) {
      Shape shape(shapeOf(x));
      shape.insert(shape.begin() + 4, chunkLength);
      auto later = [&](Value y) { return n.unreduce(y, shape, 4); };
      auto earlier = [&](Value y) { return n.unreduce(y, shape, 3); };
      Value factors = factorOf(n.sub(later(logDecays), earlier(logDecays)));
      products = n.sum(n.mul(n.mul(later(x), earlier(keys)), factors), 5);
    } else {
      products = matMul(n, x, transposed(keys));
      if (logDecays)
        products = n.mul(products, factorOf(n.sub(logDecays, transposed(logDecays))));
    }
    return n.view(products, shapeOf(products), n.dims(5), n.dim(3) - n.dim(4));
  }

  /// NaN where `x` is not finite, and zero elsewhere.
  Value taintOf(Value x) { return n.sub(x, x); }
  Value finitePartOf(Value x) { return n.select(n.isNan(taintOf(x)), 0, x); }

  /// `lower` times `x`. The zeros above the diagonal would carry what is not finite to earlier
  /// tokens, so that taints only its own place. `run` then passes it on to the later ones.
  Value causalProduct(Value lower, Value x) {
    return n.add(matMul(n, lower, finitePartOf(x)), taintOf(x));
  }

  /// The inverse of the identity plus what is below the diagonal of `matrix`. Each round joins the
  /// inverses of two neighbouring blocks on the diagonal.
  Value invertTriangle(Value matrix) {
    AffineExpr row = n.dim(3), column = n.dim(4);
    Value one = n.splat({}, n.scalar(elementOf(matrix), 1));
    Value inverse = n.view(one, shapeOf(matrix), {}, {row - column, column - row});
    for (int64_t size = 1; size < chunkLength; size *= 2) {
      AffineExpr apart = row.floorDiv(size) - column.floorDiv(size) - 1;
      Value links =
          n.view(matrix, shapeOf(matrix), n.dims(5), {apart, -apart, row.floorDiv(size) % 2 - 1});
      inverse =
          n.sub(inverse, size == 1 ? links : causalProduct(causalProduct(inverse, links), inverse));
    }
    return inverse;
  }

  Results run() {
    Value values = inChunks(n.input(kValue)), erasers;
    // The delta rule's u is `values - erasers · S`, for the state S before the chunk.
    if (n.has(kRate)) {
      Value rates = inChunks(n.stretch(n.input(kRate), {batch, length, heads}));
      Value inverse = invertTriangle(n.mul(meetKeys(keys), rates));
      values = causalProduct(inverse, n.mul(values, rates));
      erasers = causalProduct(inverse, n.mul(decayed(keys), rates));
    }
    Value writers =
        logDecays ? n.mul(keys, factorOf(n.sub(lastToken(logDecays), logDecays))) : keys;
    Value kept = logDecays ? transposed(factorOf(lastToken(logDecays))) : Value();

    Shape outer{batch, heads, shapeOf(keys)[4], shapeOf(values)[4]};
    Value past = n.has(kState) ? n.input(kState) : n.splat(outer, n.scalar(elementOf(keys), 0));
    requireShapeOf(past, outer, "past_state");
    Value state =
        n.reshape(n.convert(past, elementOf(keys)), {batch * heads, 1, 1, outer[2], outer[3]});
    SmallVector<Value> states, updates;
    for (int64_t chunk : llvm::seq(chunks)) {
      auto part = [&](Value x) { return n.viewAxis(x, 1, 1, n.getAffineConstantExpr(chunk)); };
      states.push_back(state);
      Value update = part(values);
      updates.push_back(erasers ? n.sub(update, matMul(n, part(erasers), state)) : update);
      Value added = matMul(n, transposed(part(writers)), updates.back());
      state = n.add(kept ? n.mul(state, part(kept)) : state, added);
    }

    Value recalled = matMul(n, decayed(queries), n.concat(states, 1));
    Value written = erasers ? n.concat(updates, 1) : values;
    Value recent = n.add(matMul(n, meetKeys(queries), finitePartOf(written)),
                         n.make<ScanOp>(Combiner::Add, taintOf(written), 3, nullptr));
    Value y = n.mul(n.add(recalled, recent), scaleFor(n, queries));
    int64_t group = shapeOf(y)[2];
    y = n.view(y, {batch, heads * group, length, outer[3]},
               {n.dim(0) * heads + n.dim(1).floorDiv(group), n.dim(2).floorDiv(chunkLength),
                n.dim(1) % group, n.dim(2) % chunkLength, n.dim(3)});
    // Without a past, no input implies the state's type.
    Type stored =
        n.has(kState) ? elementOf(past) : storedTypeOf(n.getContext(), n.typeOfInput(kQuery));
    return {mergeHeads(n, y), n.convert(n.reshape(state, outer), stored)};
  }

  Node &n;
  int64_t heads, batch = 0, length = 0, chunks = 0, chunkLength = 0;
  Value queries, keys;
  /// From the start of a chunk through each of its tokens; null without a gate.
  Value logDecays;
};

constexpr Operator kOperators[] = {
    {"LinearAttention", 27, LinearAttention::build},
};

} // namespace

ArrayRef<Operator> linearAttentionOperators() { return kOperators; }

} // namespace rx::import
