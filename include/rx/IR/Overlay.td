#ifndef RX_IR_OVERLAY_TD
#define RX_IR_OVERLAY_TD

include "rx/IR/Dialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Rx_OverlayOp : Rx_Op<"overlay", [SameOperandsAndResultType]> {
  let summary = "A buffer of which several kernels each wrote a part";
  let description = [{
    A kernel that yields a padding `rx.view` marked `rx.part` stores only that view's source, and
    leaves the rest of its result alone. Such results, and other overlays, are the `parts`. They and
    the result are one piece of memory, so this op costs nothing.
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$parts);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$parts attr-dict `:` type($result)";
}

#endif
