#ifndef RX_IR_ATTENTION_TD
#define RX_IR_ATTENTION_TD

include "rx/IR/Anchor.td"
include "rx/IR/Dialect.td"

def Rx_AttentionOp : Rx_Op<"attention", [IsolatedFromAbove, SingleBlock, AttrSizedOperandSegments,
                                         DeclareOpInterfaceMethods<Rx_Anchor>]> {
  let summary = "Two products with a function of the scores between them";
  let description = [{
    `dots[b, m, n]` is `scale` times the sum over `k` of `queries[b, m, k] * keys[b, n, k]`. The
    region is elementwise work that makes scores of `dots` and `terms`. The weights are the scores,
    or their `softmax` along `n`. `result[b, m, c]` is the sum of `weights[b, m, n] * values[b, n, c]`.

    Row `m` has only the keys with `m + lower <= n <= m + upper`, and where these are given,
    with `n < key_count` and `n <= m + reach`. Nothing else of the keys, values and terms matters.
    With `zeroes_nan`, a row whose softmax is NaN gives zeros.

    Each operand is multiplied as that many fp16 `halves`, or as fp32 if there are none. With halves,
    a score may change at most `slope` times as much as its dot.

    A `thin` attention has few queries, and a skeleton that spreads its keys over the GPU. It may
    have a `last` key and value, one row each, which take the place of row `key_count - 1`.
  }];
  let arguments = (ins TensorRankOf<[F32], [3]>:$queries, TensorRankOf<[F32], [3]>:$keys,
                       TensorRankOf<[F32], [3]>:$values, Variadic<AnyRankedTensor>:$terms,
                       Optional<0DTensorOf<[I64]>>:$key_count, Optional<0DTensorOf<[I64]>>:$reach,
                       Variadic<TensorRankOf<[F32], [3]>>:$last,
                       F32Attr:$scale, SI64Attr:$lower, SI64Attr:$upper, UnitAttr:$softmax,
                       UnitAttr:$zeroes_nan, UnitAttr:$thin,
                       ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<2>]>:$halves,
                       F32Attr:$slope);
  let results = (outs TensorRankOf<[F32], [3]>:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $queries `,` $keys `,` $values (`,` $terms^)? `)` (`key_count` $key_count^)? (`reach` $reach^)?
    (`last` `(` $last^ `)`)?
    attr-dict-with-keyword $region `:` functional-type(operands, results)
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// [batch, queries, keys].
    Shape getScoreShape();
    Value getScore() { return getBody()->getTerminator()->getOperand(0); }
  }];
}

def Rx_ScoreOp : Rx_Op<"score", [Terminator, HasParent<"AttentionOp">]> {
  let summary = "The scores of an attention";
  let arguments = (ins TensorRankOf<[F32], [3]>:$scores);
  let assemblyFormat = "$scores attr-dict `:` type($scores)";
}

#endif
