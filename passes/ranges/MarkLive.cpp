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
    if (result.get().getDefiningOp<AppendOp>() ||
        llvm::all_of(sharing[aliases.ownerOf(result.get())],
                     [&](Value alias) { return sizes.covers(held, demand.of(alias)); }))
      continue;
    result.set(copyOf(result.get(), result.getOwner()));
    hasCopied = true;
  }
  return hasCopied;
}

/// The argument of `function` that holds `size`, which is a new one if need be.
Value hostSizeArgument(func::FuncOp function, RangedSizes &sizes, AffineExpr size) {
  for (Value argument : llvm::reverse(function.getArguments()))
    if (sizes.heldBy(argument) == size)
      return argument;
  Builder builder(function);
  unsigned index = function.getNumArguments();
  (void)function.insertArgument(
      index, RankedTensorType::get({}, builder.getI64Type()),
      builder.getDictionaryAttr(builder.getNamedAttr(kHostSizeAttr, sizes.attributeOf(size))),
      function.getLoc());
  return function.getArgument(index);
}

/// Makes inputs of the sizes that grow with a cache, so that one graph serves all lengths.
void readGrowingSizes(KernelOp kernel, Liveness &liveness) {
  Indices used;
  for (const Liveness::Buffer &buffer : liveness.buffers) {
    llvm::append_range(used, llvm::map_range(buffer.digits, std::mem_fn(&LiveDigit::size)));
    if (buffer.start)
      used.push_back(buffer.start);
  }
  for (AffineExpr size : used) {
    if (!liveness.table.grows(size, kernel) || liveness.inputHolding(kernel, size))
      continue;
    Value held = hostSizeArgument(kernel->getParentOfType<func::FuncOp>(), liveness.table, size);
    liveness.buffers.insert(liveness.buffers.begin() + kernel.getNumOperands(), Liveness::Buffer());
    kernel.getInputsMutable().append(held);
    kernel.getBody()->addArgument(held.getType(), held.getLoc());
  }
}

struct MarkLive : impl::MarkLivePassBase<MarkLive> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!hasRanges(function))
      return;
    RangedSizes sizes(&getContext());
    for (Value argument : function.getArguments())
      if (ExtentsAttr size = hostSizeAttrOf(argument))
        sizes.add(size);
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
        if (auto append = buffer.hasOneUse() ? dyn_cast<AppendOp>(*buffer.user_begin()) : nullptr;
            append && buffer == append.getRows()) {
          int64_t axis = append.getAxisAttr().getInt();
          AffineExpr start = liveness.table.heldBy(append.getStart());
          liveness.buffers.back() = {demand->ofRows(append, held), /*isDense=*/true, start, axis,
                                     shapeOf(append)[axis]};
        }
      }
      if (llvm::any_of(liveness.buffers,
                       [](auto &buffer) { return !buffer.digits.empty() || buffer.start; })) {
        readGrowingSizes(kernel, liveness);
        liveness.attachTo(kernel);
      }
    }
  }
};

} // namespace
} // namespace rx
