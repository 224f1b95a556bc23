#ifndef RX_IR_RECURRENCE_TD
#define RX_IR_RECURRENCE_TD

include "rx/IR/Anchor.td"
include "rx/IR/Dialect.td"

def Rx_RecurrenceOp : Rx_Op<"recurrence", [AttrSizedOperandSegments, IsolatedFromAbove, SingleBlock,
                                           DeclareOpInterfaceMethods<Rx_Anchor>]> {
  let summary = "Layers of cells whose states pass from step to step, the first through a matrix";
  let description = [{
    `result[s, t, b, l, u]` is state `s` after step `t`, in row `b`, layer `l` and unit `u`. Before
    the first step it is `initial[s][b, l, u]`. The last `reversed` layers take their steps from the
    last to the first.

    The `cell` is elementwise work on tensors over (row, unit). It yields the next states from:

    - for each gate `g`, `projected[t, b, l, g, u]`;
    - for each gate, the sum over `k` of `weights[l, g, u, k]` times unit `k` of state 0;
    - each of `inputs` at `[t, b, l, u]`, where an axis of extent 1 repeats;
    - the states.

    With a `feed`, the layers are stacked, and only layer 0 has `projected` values. Layer `l` gets
    the sum over `k` of `feed[l - 1, g, u, k] * result[0, t, b, l - 1, k]` in their place.
  }];
  let arguments = (ins TensorRankOf<[F32], [5]>:$projected, TensorRankOf<[F32], [4]>:$weights,
                       Optional<TensorRankOf<[F32], [4]>>:$feed,
                       Variadic<TensorRankOf<[F32], [4]>>:$inputs,
                       Variadic<TensorRankOf<[F32], [3]>>:$initial,
                       DefaultValuedAttr<I64Attr, "0">:$reversed);
  let results = (outs TensorRankOf<[F32], [5]>:$result);
  let regions = (region SizedRegion<1>:$cell);
  let assemblyFormat = [{
    $projected `by` $weights (`fed` $feed^)? `with` `[` $inputs `]` `from` `[` $initial `]`
    attr-dict-with-keyword $cell `:` functional-type(operands, results)
  }];
  let builders = [
    OpBuilder<(ins "Value":$projected, "Value":$weights, "Value":$feed, "ValueRange":$inputs,
                   "ValueRange":$initial, "int64_t":$reversed)>
  ];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kMostGates = 4, kMostStates = 4;
    /// One row of state 0 must fit in LDS.
    static constexpr int64_t kMostUnits = 8192;

    int64_t getSteps() { return getType().getDimSize(1); }
    int64_t getRows() { return getType().getDimSize(2); }
    int64_t getLayers() { return getType().getDimSize(3); }
    int64_t getUnits() { return getType().getDimSize(4); }
    int64_t getGates() { return getWeights().getType().getDimSize(1); }
    bool isReversed(int64_t layer) { return getLayers() - layer <= int64_t(getReversed()); }
    /// What the cell yields.
    OperandRange getNextStates() { return getBody()->getTerminator()->getOperands(); }
    /// Gives an empty cell its block and arguments.
    Block *addCellBlock();
  }];
}

def Rx_NextOp : Rx_Op<"next", [Terminator, HasParent<"RecurrenceOp">]> {
  let summary = "The states that a cell passes on";
  let arguments = (ins Variadic<AnyRankedTensor>:$states);
  let assemblyFormat = "$states attr-dict `:` type($states)";
}

#endif
