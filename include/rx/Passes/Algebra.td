#ifndef RX_PASSES_ALGEBRA_TD
#define RX_PASSES_ALGEBRA_TD

include "mlir/Pass/PassBase.td"

class Law<string flag, string text> : Pass<flag, "::mlir::ModuleOp"> {
  let summary = text;
  let dependentDialects = ["::rx::RxDialect"];
}

// A law that does not always pay.
class PricedLaw<string flag, string text> : Law<flag, text> {
  let options = [Option<"force", "force", "bool", "false", "Take every legal rewrite">];
}

def MoveSumsPass : PricedLaw<"rx-move-sums",
    "Law 1: move sums through linear ops and into contractions">;
def FoldIntoWeightsPass : PricedLaw<"rx-fold-into-weights",
    "Law 2: fold scales and shifts into the weights of contractions">;
def ReassociatePass : PricedLaw<"rx-reassociate",
    "Law 2: run two contractions in the cheaper order">;
def GatherAffinePass : PricedLaw<"rx-gather-affine",
    "Law 2: gather constant scales and shifts into one multiply-add">;
def DelayMonotonePass : PricedLaw<"rx-delay-monotone",
    "Law 3: run monotone functions after a max or min">;
def ApplyRangesPass : Law<"rx-apply-ranges",
    "Law 4: remove clamps and comparisons that value ranges decide">;
def DropUnitReductionsPass : Law<"rx-drop-unit-reductions",
    "Law 5: remove reductions over one element">;
def DropUnreadPass : PricedLaw<"rx-drop-unread",
    "Law 5: compute only the part of a result that is read">;
def MergeSiblingsPass : PricedLaw<"rx-merge-siblings",
    "Law 6: merge contractions that share their data">;
def ShrinkMaskedPass : PricedLaw<"rx-shrink-masked",
    "Law 6: leave out the terms that a diagonal or triangular mask hides">;

#endif
