#ifndef RX_IR_ANCHOR_TD
#define RX_IR_ANCHOR_TD

include "mlir/IR/OpBase.td"

def Rx_Anchor : OpInterface<"AnchorOpInterface"> {
  let cppNamespace = "::rx";
  let description = [{
    An op with one result, which a skeleton of its own computes. Fusion grows a kernel around it.
  }];
  let methods = [
    InterfaceMethod<"The skeleton that runs it.", "::rx::Skeleton", "getSkeleton">,
    InterfaceMethod<"The extents of the points that the skeleton visits.", "::rx::Shape", "getDomain">,
    InterfaceMethod<"The element of the result at a point, whose axis `i` is dimension `i`.",
                    "::rx::Indices", "getPlace">,
    InterfaceMethod<"Whether the skeleton reads each element of `operand` many times.", "bool",
                    "rereads", (ins "::mlir::OpOperand &":$operand)>,
    InterfaceMethod<"Arithmetic operations, counting a multiply-add as 2.", "int64_t", "getFlops">
  ];
}

#endif
