#include "rx/Analysis/Relayout.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// A block gets at least this many elements: fewer do not pay for a second launch.
constexpr int64_t kMinBlockElements = 8192;
/// Pieces are multiples of the widest vector.
constexpr int64_t kPieceAlignment = 8;

/// How many rows one block reads together: neighbours in memory share a block.
int64_t rowsPerBlock(ReduceOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getSource());
  int64_t rows = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && llvm::is_contained(op.getAxes(), axis))
      break;
    rows *= shape[axis];
  }
  return std::min<int64_t>(rows, 32);
}

/// The number of pieces, preferring one that leaves no remainder: that needs no guard, so the
/// reduce's producers can be stored by the same kernel.
int64_t choosePieces(ReduceOp op) {
  int64_t processors = targetOf(op).processors, together = rowsPerBlock(op);
  int64_t blocks = llvm::divideCeilSigned(countOf(op.getResult()), together);
  int64_t columns = op.getReducedCount(), most = columns * together / kMinBlockElements;
  if (blocks * 4 >= processors * 3 || most < 4)
    return 1;
  int64_t wanted = std::min(most, llvm::divideCeilSigned(8 * processors, blocks));
  for (int64_t pieces = wanted; pieces > wanted / 4; --pieces)
    if (columns % (pieces * kPieceAlignment) == 0)
      return pieces;
  return wanted;
}

/// reduce(x) => reduce(reduce(x as [rows, pieces, rest]))
void split(ReduceOp op, int64_t pieces) {
  TensorBuilder builder(op);
  int64_t columns = op.getReducedCount(), rank = rankOf(op);
  auto length =
      static_cast<int64_t>(llvm::alignTo(llvm::divideCeilSigned(columns, pieces), kPieceAlignment));
  Shape shape(shapeOf(op));
  shape.append({llvm::divideCeilSigned(columns, length), length});

  AffineExpr column = builder.dim(rank) * length + builder.dim(rank + 1);
  Indices indices = reducedElement(op, builder.dims(rank), column), guard;
  if (columns % length != 0)
    guard.push_back(columns - 1 - column);
  Value grouped =
      builder.view(op.getSource(), shape, indices, guard, identityOf(op.getKind(), elementOf(op)));
  Value partial = builder.reduce(op.getKind(), grouped, rank + 1);
  partial.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op.replaceAllUsesWith(builder.reduce(op.getKind(), partial, rank));
  op.erase();
}

struct SplitReductions : impl::SplitReductionsPassBase<SplitReductions> {
  void runOnOperation() override {
    getOperation().walk([](ReduceOp op) {
      if (int64_t pieces = countOf(op.getSource()) > 0 ? choosePieces(op) : 1; pieces > 1)
        split(op, pieces);
    });
  }
};

} // namespace
} // namespace rx
