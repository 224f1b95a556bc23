#ifndef RX_IR_APPEND_TD
#define RX_IR_APPEND_TD

include "rx/IR/Dialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Rx_AppendOp : Rx_Op<"append", [AllTypesMatch<["cache", "result"]>,
                                   AllElementTypesMatch<["cache", "rows"]>,
                                   AllRanksMatch<["cache", "rows"]>]> {
  let summary = "A cache with more rows, in the same memory";
  let description = [{
    Along `axis`, the first `start` rows of `cache`, then `count` of `rows` or else all, and then
    padding. `cache` is an argument, `start` and `count` are host sizes, and the result is returned.

    The caller gives one buffer for the argument and the result. The kernel that makes `rows` stores
    them there, so after fusion this op costs nothing.
  }];
  let arguments = (ins AnyStaticShapeTensor:$cache, AnyStaticShapeTensor:$rows,
                       0DTensorOf<[I64]>:$start, Optional<0DTensorOf<[I64]>>:$count, I64Attr:$axis);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $rows `to` $cache `at` $start (`count` $count^)? `along` $axis attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

#endif
