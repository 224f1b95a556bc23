#ifndef RX_IR_SCAN_TD
#define RX_IR_SCAN_TD

include "rx/IR/Anchor.td"
include "rx/IR/Dialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Rx_ScanOp : Rx_Op<"scan", [SameOperandsAndResultType, DeclareOpInterfaceMethods<Rx_Anchor>]> {
  let summary = "Combines each element with all before it along an axis";
  let description = [{
    Elements combine as in `rx.reduce`, in any grouping. With a `period`, the scan starts afresh at
    each multiple of it. A reversed or an exclusive scan is a scan of a view.
  }];
  let arguments = (ins Rx_Combiner:$kind, AnyStaticShapeTensor:$source, I64Attr:$axis,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$period);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$kind $source `along` $axis (`every` $period^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
  let extraClassDeclaration = [{
    int64_t getExtent() { return getType().getDimSize(getAxis()); }
    /// The most elements that combine into one.
    int64_t getLength() { return std::min<uint64_t>(getExtent(), getPeriod().value_or(-1)); }
  }];
}

#endif
