#ifndef RX_IR_OPS_TD
#define RX_IR_OPS_TD

include "rx/IR/Dialect.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Rx_WeightOp : Rx_Op<"weight"> {
  let summary = "A constant whose bytes stay outside the IR";
  let description = [{
    `key` finds the row-major bytes in the dialect's weight table. A `replaceable` weight is also
    an optional input named `key`: work on it may move to `@prepare`, but no law may use its value.
  }];
  let arguments = (ins StrAttr:$key, UnitAttr:$replaceable);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$key (`replaceable` $replaceable^)? attr-dict `:` type($result)";
}

def Rx_PreparedOp : Rx_Op<"prepared"> {
  let summary = "Result `index` of `@prepare`, which runs once at load";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$index);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$index attr-dict `:` type($result)";
}

def Rx_IotaOp : Rx_Op<"iota"> {
  let summary = "The vector 0, 1, 2, ...";
  let results = (outs TensorRankOf<[I64], [1]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Rx_ViewOp : Rx_Op<"view", [AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Reads a tensor through an index map";
  let description = [{
    `result[i] = source[map(i)]` where every result of `guard` is at least 0, and `fill`
    elsewhere. Reshape, transpose, slice, pad, broadcast, tile and sliding windows are all views.
    Wherever the guard holds, `map` must stay inside the source.
  }];
  let arguments = (ins AnyRankedTensor:$source, AffineMapAttr:$map,
                       OptionalAttr<AffineMapAttr>:$guard, OptionalAttr<TypedAttrInterface>:$fill);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `at` $map (`where` $guard^ `else` `(` $fill `)`)? attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Rx_ContractOp : Rx_Op<"contract", [AllElementTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "A sum of products (einsum)";
  let description = [{
    Each operand axis has a label. A label below the result's rank is that result axis; a higher
    one is summed over, and both operands have it. No operand repeats a label. A matrix product is
    `rx.contract %a [0, 2], %b [2, 1]`, and a convolution is a contract of a view.
  }];
  let arguments = (ins AnyRankedTensor:$lhs, DenseI64ArrayAttr:$lhs_labels,
                       AnyRankedTensor:$rhs, DenseI64ArrayAttr:$rhs_labels);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $lhs $lhs_labels `,` $rhs $rhs_labels attr-dict `:` type($lhs) `,` type($rhs) `to` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The extent of each label; 1 for a label that neither operand has.
    Shape getLabelExtents();
  }];
}

def Rx_ReduceOp : Rx_Op<"reduce", [AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Combines elements along axes, which the result drops";
  let description = [{
    `axes` ascend. Elements combine in any order; `max` and `min` propagate NaN, and compare
    integers as signed. An empty reduction gives the combiner's identity. A pool is a reduce of a
    view.
  }];
  let arguments = (ins Rx_Combiner:$kind, AnyRankedTensor:$source, DenseI64ArrayAttr:$axes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$kind $source `along` $axes attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
  let extraClassDeclaration = [{
    /// How many elements combine into each result.
    int64_t getReducedCount();
  }];
}

def Rx_GatherOp : Rx_Op<"gather", [AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Picks one element along the last axis";
  let description = [{
    `result[i] = source[i, indices[i]]`. Views of both operands give every other kind of gather.
    A negative index counts from the end. An index out of range reads nothing and fails the run.
  }];
  let arguments = (ins AnyRankedTensor:$source, RankedTensorOf<[I32, I64]>:$indices);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` attr-dict `:` type($source) `,` type($indices) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Rx_ConcatOp : Rx_Op<"concat", [SameOperandsAndResultElementType]> {
  let summary = "Joins tensors along an axis";
  let arguments = (ins Variadic<AnyRankedTensor>:$sources, I64Attr:$axis);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$sources `along` $axis attr-dict `:` type($sources) `to` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Rx_MaterializeOp : Rx_Op<"materialize", [SameOperandsAndResultType]> {
  let summary = "Its operand, stored row-major in memory";
  let description = [{ Fusion does not look through it, so it fixes a layout. }];
  let arguments = (ins AnyRankedTensor:$source);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

def Rx_Plane : TensorRankOf<[F32, F16, BF16, F8E4M3FNUZ, I8], [3]>;

def Rx_MatmulOp : Rx_Op<"matmul", [AttrSizedOperandSegments]> {
  let summary = "A contraction in the form that the tiled skeleton runs";
  let description = [{
    `result[b, m, n]` is the sum over `k` of `lhs[b, m, k] * rhs[b, n, k]`, accumulated in fp32,
    or in i32 for signed bytes.
    An operand is one plane, or the high and the low half of a split value; the product of the two
    low halves is left out. An fp32 operand beside an fp16 one is *fresh*: the kernel scales and
    splits it as it loads.

    With a `window`, `rhs` is fresh, and several taps share each of its rows. The depth of `lhs` is
    the taps times that of `rhs`, and its `k` of tap `t` multiplies row `window(n, t)`. The distance
    between the rows of two taps does not depend on `n`.
  }];
  let arguments = (ins Variadic<Rx_Plane>:$lhs,
                       Variadic<Rx_Plane>:$rhs,
                       OptionalAttr<AffineMapAttr>:$window);
  let results = (outs TensorRankOf<[F32, I32], [3]>:$result);
  let assemblyFormat = [{
    `[` $lhs `]` `,` `[` $rhs `]` (`at` $window^)? attr-dict `:` `[` type($lhs) `]` `,` `[` type($rhs) `]` `to` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The fresh operand, if there is one.
    Value getFresh();
    /// The planes of the operand that is not fresh; the left one's if neither is.
    OperandRange getPacked();
    int64_t getTaps();
  }];
}

def Rx_RepairOp : Rx_Op<"repair", [AllTypesMatch<["estimate", "result"]>,
                                   AllShapesMatch<["estimate", "doubtful"]>]> {
  let summary = "Recomputes the doubtful outputs of a narrow matmul in fp32";
  let description = [{
    `estimate`, except where `doubtful`: there, the product of `lhs` and `rhs` as `rx.matmul`
    defines it. A term counts only where every result of `mask`, over (b, m, k), is at least 0.
    In a kernel, `estimate` is a matmul's sums times a factor. `doubtful` holds where those sums are
    not finite or, perhaps, below a threshold that is a row's term plus a column's.
  }];
  let arguments = (ins TensorRankOf<[F32], [3]>:$estimate, TensorRankOf<[I1], [3]>:$doubtful,
                       TensorRankOf<[F32], [3]>:$lhs, TensorRankOf<[F32], [3]>:$rhs,
                       OptionalAttr<AffineMapAttr>:$mask);
  let results = (outs TensorRankOf<[F32], [3]>:$result);
  let assemblyFormat = [{
    $estimate `where` $doubtful `from` $lhs `,` $rhs attr-dict `:` type($estimate) `,` type($doubtful) `,` type($lhs) `,` type($rhs)
  }];
  let hasVerifier = 1;
}

def Rx_KernelOp : Rx_Op<"kernel", [IsolatedFromAbove, SingleBlock]> {
  let summary = "A fused region that runs as one launch";
  let description = [{
    Inputs and results are buffers; nothing else in the body reaches memory. The skeleton visits
    each point of `domain`: (element) for `map`, (row, column) for `reduce`, (batch, row,
    column) for `contract`, and otherwise its anchor's. `places[i]` maps a point to the element of
    result `i` that it writes; `rx.overlay` describes results that are written only in part.
    A reduce that the skeleton runs has an `rx.place` that maps a point to its source's element.

    In a `contract` kernel such a reduce spans one `cell`: that many neighbouring rows and columns
    of the domain. A point whose place is outside its result stores nothing.

    Scheduling adds `schedule` (the skeleton's parameters), `threads` and `grid`. Memory planning
    adds `offsets`: the byte offset of each result in the arena, or -1 for one that is returned.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, StrAttr:$label, Rx_Skeleton:$skeleton,
                       DenseI64ArrayAttr:$domain, AffineMapArrayAttr:$places,
                       OptionalAttr<DenseI64ArrayAttr>:$cell,
                       OptionalAttr<DictionaryAttr>:$schedule, OptionalAttr<I64Attr>:$threads,
                       OptionalAttr<Rx_ExtentsAttr>:$grid, OptionalAttr<Rx_ExtentsAttr>:$offsets);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $label $skeleton $domain `(` $inputs `)` attr-dict-with-keyword $region `:` functional-type($inputs, $results)
  }];
  let hasRegionVerifier = 1;
}

def Rx_YieldOp : Rx_Op<"yield", [Terminator, HasParent<"KernelOp">]> {
  let summary = "The values that a kernel stores";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif
