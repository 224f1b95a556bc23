#include "Demand.h"
#include "rx/IR/Builder.h"
#include "rx/IR/Overlay.h"
#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_MARKLIVEPASS
#include "rx/Passes/Passes.h.inc"

namespace {

Value copyOf(Value buffer, Operation *before) {
  TensorBuilder builder(before);
  AffineMap place =
      AffineMap::get(1, 0, delinearize(builder.dim(0), shapeOf(buffer)), builder.getContext());
  auto kernel = KernelOp::create(
      builder, buffer.getLoc(), buffer.getType(), buffer, "copy", Skeleton::Map, countOf(buffer),
      builder.getAffineMapArrayAttr(place), nullptr, nullptr, nullptr, nullptr, nullptr);
  Block *body = builder.createBlock(&kernel.getRegion(), {}, buffer.getType(), buffer.getLoc());
  YieldOp::create(builder, body->getArguments());
  return kernel.getResult(0);
}

/// A result has no room for padding. So it is a copy, if some kernel may read the padding.
bool copyOverreadResults(func::FuncOp function, Demand &demand, const RangedSizes &sizes) {
  Aliases aliases(function);
  DenseMap<Value, SmallVector<Value>> sharing;
  for (Operation &op : function.getOps())
    for (Value result : op.getResults())
      sharing[aliases.ownerOf(result)].push_back(result);
  bool hasCopied = false;
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    LiveDigits held =
        demand.ofPort(function.getResultAttrDict(result.getOperandNumber()), shapeOf(result.get()));
    if (llvm::all_of(sharing[aliases.ownerOf(result.get())],
                     [&](Value alias) { return sizes.covers(held, demand.of(alias)); }))
      continue;
    result.set(copyOf(result.get(), result.getOwner()));
    hasCopied = true;
  }
  return hasCopied;
}

struct MarkLive : impl::MarkLivePassBase<MarkLive> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!hasRanges(function))
      return;
    RangedSizes sizes(&getContext());
    std::optional<Demand> demand(std::in_place, function, sizes);
    if (copyOverreadResults(function, *demand, sizes))
      demand.emplace(function, sizes);

    Aliases aliases(function);
    DenseMap<Value, LiveDigits> ports;
    for (BlockArgument input : function.getArguments())
      ports[aliases.ownerOf(input)] =
          demand->ofPort(function.getArgAttrDict(input.getArgNumber()), shapeOf(input));
    for (auto [index, result] : llvm::enumerate(function.front().getTerminator()->getOperands()))
      if (function.getResultAttr(index, kRangedShapeAttr))
        ports[aliases.ownerOf(result)] =
            demand->ofPort(function.getResultAttrDict(index), shapeOf(result));

    for (KernelOp kernel : function.getOps<KernelOp>()) {
      Liveness liveness(sizes);
      for (Value buffer : llvm::concat<Value>(kernel.getInputs(), kernel.getResults())) {
        LiveDigits held = ports.lookup(aliases.ownerOf(buffer));
        bool isWritten = isa_and_nonnull<KernelOp, OverlayOp>(buffer.getDefiningOp());
        liveness.buffers.push_back({held.empty() && isWritten ? demand->of(buffer) : held,
                                    /*isDense=*/!held.empty()});
      }
      if (llvm::any_of(liveness.buffers, [](auto &buffer) { return !buffer.digits.empty(); }))
        liveness.attachTo(kernel);
    }
  }
};

} // namespace
} // namespace rx
