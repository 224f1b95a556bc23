#ifndef RX_IR_INDEXED_TD
#define RX_IR_INDEXED_TD

include "rx/IR/Anchor.td"
include "rx/IR/Dialect.td"

def Rx_SortOp : Rx_Op<"sort", [DeclareOpInterfaceMethods<Rx_Anchor>]> {
  let summary = "The positions of the first elements of each row, in sorted order";
  let description = [{
    Rows lie along the last axis, which may be shorter in the result. Equal elements keep their
    order. Integers are signed, the two zeros are equal, and NaN is above all else. A sort that
    `merges` may assume that each half of a row is in order already.
  }];
  let arguments = (ins AnyStaticShapeTensor:$source, UnitAttr:$descending, UnitAttr:$merges);
  let results = (outs StaticShapeTensorOf<[I64]>:$result);
  let assemblyFormat = [{
    $source (`descending` $descending^)? (`merges` $merges^)? attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The longest row that one block sorts.
    static constexpr int64_t kMostInBlock = 2048;

    int64_t getLength() { return getSource().getType().getShape().back(); }
    int64_t getKept() { return getType().getShape().back(); }
  }];
}

def Rx_ScatterOp : Rx_Op<"scatter", [AllTypesMatch<["source", "result"]>,
                                     AllElementTypesMatch<["source", "updates"]>,
                                     AllShapesMatch<["keys", "updates"]>,
                                     DeclareOpInterfaceMethods<Rx_Anchor>]> {
  let summary = "Applies updates to the elements that their keys name along an axis";
  let description = [{
    `keys` ascend along `axis`, and have the extents of `source` on all others. Each element is
    combined, in order, with the updates on its line whose key is its index. With no `kind`, the last
    of them replaces it. A key that is no index does nothing.
  }];
  let arguments = (ins AnyStaticShapeTensor:$source, StaticShapeTensorOf<[I64]>:$keys,
                       AnyStaticShapeTensor:$updates, I64Attr:$axis,
                       OptionalAttr<Rx_Combiner>:$kind);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $updates `at` $keys `into` $source `along` $axis (`by` $kind^)? attr-dict `:` type($updates) `,` type($keys) `to` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getUpdatesPerLine() { return getKeys().getType().getDimSize(getAxis()); }
  }];
}

#endif
