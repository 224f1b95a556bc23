#ifndef RX_PASSES_PASSES_TD
#define RX_PASSES_PASSES_TD

include "mlir/Pass/PassBase.td"

class RxPass<string flag, string anchor = ""> : Pass<flag, anchor> {
  let dependentDialects = ["::rx::RxDialect"];
}

def SetTargetPass : RxPass<"rx-set-target", "::mlir::ModuleOp"> {
  let summary = "Records the GPU that later passes decide for";
  let options = [Option<"name", "name", "std::string", "", "A target, such as gfx942">];
}

def ComposeViewsPass : RxPass<"rx-compose-views"> {
  let summary = "Merges chains of views and simplifies their indices";
  let description = [{
    Also drops the operand axes of a contract that only repeat, and work on empty tensors.
  }];
}

def SinkBroadcastsPass : RxPass<"rx-sink-broadcasts"> {
  let summary = "Does elementwise work before a broadcast instead of after it";
}

def FuseAttentionPass : RxPass<"rx-fuse-attention", "::mlir::ModuleOp"> {
  let summary = "Turns two contracts and the work on the scores between them into `rx.attention`";
  let options = [
    Option<"precision", "precision", "Precision", "Precision::Fp32", "Accuracy of products",
           "precisionValues()">,
    Option<"force", "force", "bool", "false", "Fuse, and use fp16 halves, even where it does not pay">
  ];
}

def OutlineConstantsPass : RxPass<"rx-outline-constants", "::mlir::ModuleOp"> {
  let summary = "Turns constants that are not splats into weights";
}

def RollStepsPass : RxPass<"rx-roll-steps", "::mlir::func::FuncOp"> {
  let summary = "Turns unrolled steps into a recurrence, and batches the work around them";
  let options = [Option<"force", "force", "bool", "false", "Also roll steps that are large">];
}

def StackRecurrencesPass : RxPass<"rx-stack-recurrences", "::mlir::func::FuncOp"> {
  let summary = "Merges recurrent layers that feed one another, to run as a wavefront";
  let options = [Option<"force", "force", "bool", "false", "Stack all layers that fit">];
}

def SplitSortsPass : RxPass<"rx-split-sorts"> {
  let summary = "Sorts long rows in pieces, and merges those";
}

def MergePhasesPass : RxPass<"rx-merge-phases", "::mlir::ModuleOp"> {
  let summary = "Runs the phases of a transposed convolution as one masked contraction";
}

def AlignPoolsPass : RxPass<"rx-align-pools", "::mlir::ModuleOp"> {
  let summary = "Orders a contraction's results so that its epilogue can reduce them";
}

def ReduceInPiecesPass : RxPass<"rx-reduce-in-pieces", "::mlir::ModuleOp"> {
  let summary = "Takes long sums and variances from pieces, so that a tensor is not read again";
  let options = [Option<"force", "force", "bool", "false", "Also cut rows that are short or cached">];
}

def LocateByKeyPass : RxPass<"rx-locate-by-key", "::mlir::ModuleOp"> {
  let summary = "Finds a long row's extreme and its position in one sweep";
}

def FactorScalesPass : RxPass<"rx-factor-scales", "::mlir::ModuleOp"> {
  let summary = "Multiplies quantised tensors as they are, and scales the sums";
}

def WidenWeightArithmeticPass : RxPass<"rx-widen-weight-arithmetic", "::mlir::ModuleOp"> {
  let summary = "Computes folded weights, and products with a vector of their sums, in float64";
}

def ShortenMishPass : RxPass<"rx-shorten-mish", "::mlir::func::FuncOp"> {
  let summary = "Computes the tanh of a softplus from one exponential";
}

def RelaxFunctionsPass : RxPass<"rx-relax-functions", "::mlir::ModuleOp"> {
  let summary = "Marks the functions and divisions inside activations that have a shorter form";
}

def LowerContractionsPass : RxPass<"rx-lower-contractions", "::mlir::ModuleOp"> {
  let summary = "Turns each contract into a reduction or a matmul";
  let description = [{
    A contract with a thin side becomes a reduction of products. The others become `rx.matmul`,
    on fp32 operands or, where the cost model expects a gain, on packed fp16 ones.
  }];
  let options = [
    Option<"precision", "precision", "Precision", "Precision::Fp32", "Accuracy of products",
           "precisionValues()">,
    Option<"force", "force", "bool", "false", "Use fp16 operands even where they do not pay">
  ];
}

def SplitReductionsPass : RxPass<"rx-split-reductions", "::mlir::ModuleOp"> {
  let summary = "Reduces in two steps where there are too few rows to fill the GPU";
}

def HoistPreparePass : RxPass<"rx-hoist-prepare", "::mlir::ModuleOp"> {
  let summary = "Moves work on weights alone to `@prepare`";
}

def FuseKernelsPass : RxPass<"rx-fuse-kernels", "::mlir::func::FuncOp"> {
  let summary = "Groups all work into kernels";
  let description = [{
    Each kernel grows around a matmul, a reduction or a stored value. It computes its producers
    as it loads, and takes in every consumer that reads only the element at hand.
  }];
}

def MarkLivePass : RxPass<"rx-mark-live", "::mlir::func::FuncOp"> {
  let summary = "Where sizes range, tells each kernel which elements of its buffers a run may need";
}

def ScheduleKernelsPass : RxPass<"rx-schedule-kernels", "::mlir::ModuleOp"> {
  let summary = "Chooses each kernel's tiles, vector width and grid";
}

def PlanMemoryPass : RxPass<"rx-plan-memory", "::mlir::func::FuncOp"> {
  let summary = "Places intermediate buffers in one arena, reusing the space of dead ones";
}

#endif
