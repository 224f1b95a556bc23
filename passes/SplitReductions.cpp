#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Rows.h"
#include "rx/Analysis/Uses.h"
#include "rx/IR/Builder.h"
#include "rx/IR/Scan.h"
#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// A block with fewer elements than this finishes sooner than a second launch would.
constexpr int64_t kMinSplitElements = 32768;
/// It gets at least this many once it is split.
constexpr int64_t kMinBlockElements = 2048;
/// Pieces are multiples of the widest vector.
constexpr int64_t kPieceAlignment = 8;
/// A split scan takes two more launches, and reads its source twice.
constexpr int64_t kMinSplitScan = 3 * kMinSplitElements;

/// How many rows one block reads together: neighbours in memory share a block.
int64_t rowsPerBlock(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  int64_t rows = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && llvm::is_contained(axes, axis))
      break;
    rows *= shape[axis];
  }
  return std::min<int64_t>(rows, 32);
}

/// The number of pieces, preferring one that leaves no remainder: that needs no guard, so the
/// reduce's producers can be stored by the same kernel.
int64_t choosePieces(Operation *op, ArrayRef<int64_t> axes, int64_t columns, int64_t least) {
  Value source = op->getOperand(0);
  if (countOf(source) == 0)
    return 1;
  int64_t processors = targetOf(op).processors, together = rowsPerBlock(shapeOf(source), axes);
  int64_t blocks = llvm::divideCeilSigned(countOf(source) / columns, together);
  int64_t most = columns * together / kMinBlockElements;
  if (fillsGpu(blocks, targetOf(op)) || columns * together < least)
    return 1;
  int64_t wanted = std::min(most, llvm::divideCeilSigned(8 * processors, blocks));
  for (int64_t pieces = wanted; pieces > wanted / 4; --pieces)
    if (columns % (pieces * kPieceAlignment) == 0)
      return pieces;
  return wanted;
}

int64_t lengthOfPiece(int64_t columns, int64_t pieces) {
  return llvm::divideCeilSigned(columns, pieces * kPieceAlignment) * kPieceAlignment;
}

/// reduce(x) => reduce(reduce(x as [pieces, rows, rest]))
/// In this order, rows that are neighbours in memory stay neighbours.
void split(ReduceOp op, int64_t pieces) {
  TensorBuilder builder(op);
  int64_t columns = op.getReducedCount(), rank = rankOf(op);
  int64_t length = lengthOfPiece(columns, pieces);
  Shape shape(shapeOf(op));
  shape.insert(shape.begin(), llvm::divideCeilSigned(columns, length));
  shape.push_back(length);

  AffineExpr column = builder.dim(0) * length + builder.dim(rank + 1);
  Indices row = builder.dims(rank + 1);
  row.erase(row.begin());
  Indices indices = reducedElement(op, row, column), guard;
  if (columns % length != 0)
    guard.push_back(columns - 1 - column);
  Value grouped =
      builder.view(op.getSource(), shape, indices, guard, identityOf(op.getKind(), elementOf(op)));
  Value partial = builder.reduce(op.getKind(), grouped, rank + 1);
  partial.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op.replaceAllUsesWith(builder.reduce(op.getKind(), partial, int64_t{0}));
  op.erase();
}

Value combine(TensorBuilder &b, Combiner kind, Value x, Value y) {
  bool isFloat = isa<FloatType>(elementOf(x));
  switch (kind) {
  case Combiner::Add:
    return isFloat ? b.make<arith::AddFOp>(x, y) : b.make<arith::AddIOp>(x, y);
  case Combiner::Mul:
    return isFloat ? b.make<arith::MulFOp>(x, y) : b.make<arith::MulIOp>(x, y);
  case Combiner::Max:
    return isFloat ? b.make<arith::MaximumFOp>(x, y) : b.make<arith::MaxSIOp>(x, y);
  case Combiner::Min:
    return isFloat ? b.make<arith::MinimumFOp>(x, y) : b.make<arith::MinSIOp>(x, y);
  }
  llvm_unreachable("unknown combiner");
}

/// scan(x) => (the scan of the earlier pieces' totals) combined with (the scan within each piece)
void split(ScanOp op, int64_t pieces) {
  TensorBuilder builder(op);
  auto axis = static_cast<int64_t>(op.getAxis());
  int64_t length = lengthOfPiece(op.getExtent(), pieces), rank = rankOf(op);
  // No piece comes after the last, so all that are totalled are whole.
  Shape shape(shapeOf(op));
  shape[axis] = (op.getExtent() - 1) / length;
  shape.push_back(length);
  Indices at = builder.dims(rank);
  at[axis] = builder.dim(axis) * length + builder.dim(rank);
  Value totals = builder.reduce(op.getKind(), builder.view(op.getSource(), shape, at), rank);
  Value running = builder.make<ScanOp>(op.getKind(), totals, axis, nullptr);

  at[axis] = builder.dim(axis).floorDiv(length) - 1;
  Value before =
      builder.view(running, shapeOf(op), at, at[axis], identityOf(op.getKind(), elementOf(op)));
  Value inside =
      builder.make<ScanOp>(op.getKind(), op.getSource(), axis, builder.getI64IntegerAttr(length));
  op.replaceAllUsesWith(combine(builder, op.getKind(), before, inside));
  op.erase();
}

/// Whether a team of blocks can keep each row of a softmax or a norm, which then stays one kernel.
bool suitsTeam(ReduceOp op) {
  return op.getReducedCount() > kLongestBlockRow && op.getReducedCount() <= kLongestTeamRow &&
         rowsPerBlock(shapeOf(op.getSource()), op.getAxes()) == 1 && bytesOf(elementOf(op)) == 4 &&
         isSpreadBack(op, countOf(op.getSource()));
}

struct SplitReductions : impl::SplitReductionsPassBase<SplitReductions> {
  void runOnOperation() override {
    getOperation().walk([](ReduceOp op) {
      if (int64_t pieces = choosePieces(op, op.getAxes(), op.getReducedCount(), kMinSplitElements);
          pieces > 1 && !suitsTeam(op) && !multipliesFloats(op))
        split(op, pieces);
    });
    getOperation().walk([](ScanOp op) {
      int64_t pieces =
          choosePieces(op, static_cast<int64_t>(op.getAxis()), op.getExtent(), kMinSplitScan);
      if (pieces > 1 && !op.getPeriod() && !multipliesFloats(op))
        split(op, pieces);
    });
  }
};

} // namespace
} // namespace rx
