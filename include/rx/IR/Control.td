#ifndef RX_IR_CONTROL_TD
#define RX_IR_CONTROL_TD

include "rx/IR/Dialect.td"
include "mlir/Interfaces/FunctionInterfaces.td"

// None of these is pure, so that no pass merges, moves or drops one.
class Rx_ControlOp<string mnemonic, list<Trait> traits> : Op<Rx_Dialect, mnemonic, traits>;

def Rx_ProgramOp : Rx_ControlOp<"program", [FunctionOpInterface, IsolatedFromAbove]> {
  let summary = "`@main` of a model that branches or loops at run time";
  let description = [{
    It holds only `rx.if`, `rx.loop` and calls, and its values are buffers. All tensor work is in
    the functions that it calls, which the passes treat as they do any model.

    Whatever a region passes on, and whatever a loop starts from, is a call's result with no other
    use. So that call can write it where it is needed.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $body";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Region *getCallableRegion() { return &getBody(); }
    ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ArrayRef<Type> getResultTypes() { return getFunctionType().getResults(); }
  }];
}

def Rx_IfOp : Rx_ControlOp<"if", [NoRegionArguments]> {
  let summary = "Runs the first region if `condition` is 1, and the second if it is 0";
  let arguments = (ins 0DTensorOf<[I64]>:$condition);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region SizedRegion<1>:$taken, SizedRegion<1>:$otherwise);
  let assemblyFormat = [{
    $condition $taken `else` $otherwise attr-dict `:` functional-type($condition, $results)
  }];
  let hasRegionVerifier = 1;
}

def Rx_LoopOp : Rx_ControlOp<"loop", [AttrSizedOperandSegments]> {
  let summary = "Repeats a region, which passes states from trip to trip";
  let description = [{
    Trip `t` gets row `t` of each of `scanned`, and then the states. It passes on the next states,
    and then one row of each further result. Rows are vectors of a multiple of 16 bytes.

    It makes as many trips as `trips` allows at most. An `open` loop instead goes on while `t` is
    below the first element of its first state, which must stay within `trips`. The rows of trips
    that are not made are undefined.
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$scanned,
                       Variadic<AnyStaticShapeTensor>:$initial, Rx_DimensionAttr:$trips,
                       UnitAttr:$open);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`open` $open^)? $trips `over` `[` $scanned `]` `from` `[` $initial `]` $body attr-dict
    `:` functional-type(operands, results)
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kRowAlignment = 16;

    ResultRange getFinalStates() { return getResults().take_front(getInitial().size()); }
    ResultRange getStacks() { return getResults().drop_front(getInitial().size()); }
  }];
}

def Rx_PassOp : Rx_ControlOp<"pass", [Terminator, ParentOneOf<["ProgramOp", "IfOp", "LoopOp"]>]> {
  let summary = "The results of a program, a branch or a trip";
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif
