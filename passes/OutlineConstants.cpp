#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_OUTLINECONSTANTSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

struct OutlineConstants : impl::OutlineConstantsPassBase<OutlineConstants> {
  void runOnOperation() override {
    WeightTable &weights = weightsOf(&getContext());
    int64_t count = 0;
    getOperation().walk([&](arith::ConstantOp op) {
      auto table = dyn_cast<DenseElementsAttr>(op.getValue());
      if (!table || table.isSplat())
        return;
      // MLIR packs bools into bits, and a weight gives each a byte.
      auto bytes = std::make_shared<SmallVector<char>>();
      if (table.getElementType().isInteger(1))
        llvm::append_range(*bytes, table.getValues<bool>());
      else
        llvm::append_range(*bytes, table.getRawData());
      // Another target's copy of the module may have added the same table already.
      std::string key;
      do
        key = "rx.table." + std::to_string(count++);
      while (weights.find(key) && *weights.find(key) != ArrayRef(*bytes));
      if (!weights.find(key))
        weights.add(key, *bytes, bytes);
      OpBuilder builder(op);
      op.replaceAllUsesWith(WeightOp::create(builder, op.getLoc(), op.getType(), key).getResult());
      op.erase();
    });
  }
};

} // namespace
} // namespace rx
