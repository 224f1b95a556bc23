#ifndef RX_IR_DIALECT_TD
#define RX_IR_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Rx_Dialect : Dialect {
  let name = "rx";
  let cppNamespace = "::rx";
  let summary = "The few tensor primitives that every ONNX operator becomes";
  let description = [{
    Elementwise work is `arith` and `math` on tensors of equal shape. This dialect adds what
    moves or combines elements, and the kernels that passes group them into.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::func::FuncDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
    /// The bytes behind every `rx.weight` of this context.
    WeightTable weights;

    /// For ops that are defined outside Ops.td.
    using Dialect::addOperations;
  }];
}

def Rx_Combiner : I32EnumAttr<"Combiner", "How a reduction combines elements", [
    I32EnumAttrCase<"Add", 0, "add">, I32EnumAttrCase<"Mul", 1, "mul">,
    I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">]> {
  let cppNamespace = "::rx";
}

def Rx_Skeleton : I32EnumAttr<"Skeleton", "The hand-written loop nest of a kernel", [
    I32EnumAttrCase<"Map", 0, "map">, I32EnumAttrCase<"Reduce", 1, "reduce">,
    I32EnumAttrCase<"Contract", 2, "contract">, I32EnumAttrCase<"Attention", 3, "attention">,
    I32EnumAttrCase<"Scan", 4, "scan">, I32EnumAttrCase<"Recurrence", 5, "recurrence">,
    I32EnumAttrCase<"Indexed", 6, "indexed">]> {
  let cppNamespace = "::rx";
}

class Rx_Op<string mnemonic, list<Trait> traits = []>
    : Op<Rx_Dialect, mnemonic, !listconcat([Pure], traits)>;

def Rx_DimensionAttr : AttrDef<Rx_Dialect, "Dimension"> {
  let mnemonic = "dimension";
  let summary = "A named size and the inclusive range of its values";
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$min, "int64_t":$max);
  let assemblyFormat = "`<` $name `from` $min `to` $max `>`";
  let genVerifyDecl = 1;
}

def Rx_ExtentsAttr : AttrDef<Rx_Dialect, "Extents"> {
  let mnemonic = "extents";
  let summary = "Sizes as expressions over named dimensions";
  let description = [{
    Symbol `i` of `sizes` is `dimensions[i]`. This is the encoding of a tensor type with `?` axes
    (one size per axis), the grid of a kernel and the arena offsets of its results. A tensor type
    whose sizes are all fixed carries no encoding.
  }];
  let parameters = (ins "::mlir::AffineMapAttr":$sizes,
                        OptionalArrayRefParameter<"DimensionAttr">:$dimensions);
  let assemblyFormat = "`<` $sizes (`over` `[` $dimensions^ `]`)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static ExtentsAttr fixed(::mlir::MLIRContext *context, ::llvm::ArrayRef<int64_t> sizes);
    static ExtentsAttr of(::mlir::RankedTensorType type);
  }];
}

#endif
