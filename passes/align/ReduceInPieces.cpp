#include "Epilogue.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Rows.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_REDUCEINPIECESPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// A smaller tensor stays in the cache, and more launches would cost more than rereading it.
constexpr int64_t kMinElements = 1 << 24;
constexpr int64_t kTileColumns = 128, kMaxPiece = 4096, kMinPiece = 32;

/// `difference`, if it takes from each row of `op` a multiple of that row's reduction by `kind`.
arith::SubFOp matchCentred(Value difference, Combiner kind, ReduceOp op) {
  auto centred = difference.getDefiningOp<arith::SubFOp>();
  if (!centred || op.getKind() != Combiner::Add || !llvm::all_of(op.getAxes(), [&](int64_t axis) {
        return repeatsAlong(centred.getRhs(), axis);
      }))
    return nullptr;
  Operation *centre = centred.getRhs().getDefiningOp();
  while (isa_and_nonnull<ViewOp>(centre) ||
         (isa_and_nonnull<arith::DivFOp, arith::MulFOp>(centre) && splatOf(centre->getOperand(1))))
    centre = centre->getOperand(0).getDefiningOp();
  auto reduce = dyn_cast_or_null<ReduceOp>(centre);
  bool isOwn = reduce && reduce.getKind() == kind && reduce.getSource() == centred.getLhs() &&
               reduce.getAxes() == op.getAxes();
  return isOwn ? centred : nullptr;
}

/// The difference in `sum((x - mean)^2)`. About any other centre, an infinite x gives inf where
/// pieces would give NaN.
arith::SubFOp matchVariance(ReduceOp op) {
  auto square = op.getSource().getDefiningOp<arith::MulFOp>();
  return square && square.getLhs() == square.getRhs()
             ? matchCentred(square.getLhs(), Combiner::Add, op)
             : nullptr;
}

/// The difference in `sum(exp(x - max))`.
arith::SubFOp matchSumOfPowers(ReduceOp op) {
  auto power = op.getSource().getDefiningOp<math::ExpOp>();
  return power && elementOf(op).isF32() ? matchCentred(power.getOperand(), Combiner::Max, op)
                                        : nullptr;
}

/// The longest piece of `row` that nearly fills tiles of the contract behind it, or 0.
int64_t pieceOfTile(const Epilogue &epilogue, int64_t row) {
  ContractOp contract = epilogue.contract;
  if (!llvm::all_of(epilogue.ops, [](Operation *op) {
        return !isa<ViewOp>(op) || invertRelayout(cast<ViewOp>(op));
      }))
    return 0;
  // The innermost axes that one operand owns are neighbouring columns.
  int64_t columns = 1;
  std::optional<bool> inLhs;
  for (int64_t label : llvm::reverse(llvm::seq(rankOf(contract)))) {
    if (shapeOf(contract)[label] == 1)
      continue;
    bool isLhs = llvm::is_contained(contract.getLhsLabels(), label);
    if (inLhs.value_or(isLhs) != isLhs)
      break;
    inLhs = isLhs;
    columns *= shapeOf(contract)[label];
  }
  for (int64_t step : {2, 1})
    for (int64_t piece = kTileColumns; piece >= kMinPiece; piece -= step)
      if (std::gcd(columns, row) % piece == 0 && kTileColumns % piece <= kTileColumns / 16)
        return piece;
  return 0;
}

/// The longest piece of `row` that a block keeps in registers, or 0.
int64_t pieceOfBlock(int64_t row) {
  for (int64_t step : {4, 2, 1})
    for (int64_t piece = kMaxPiece; piece >= kMaxPiece / 16; piece -= step)
      if (row % piece == 0)
        return piece;
  return 0;
}

/// The value that `centre` repeats along each piece.
Value perPiece(TensorBuilder &b, Value pieces, Value centre) {
  Indices first = b.dims(rankOf(pieces) - 1);
  first.push_back(b.getAffineConstantExpr(0));
  return b.view(b.reshape(centre, shapeOf(pieces)), shapeOf(pieces).drop_back(), first);
}

/// Over pieces with maxima m:
///   sum(exp(x - max)) = sum over pieces of (sum(exp(x - m)) exp(m - max))
/// Each m is kept finite, so that a piece of only -inf adds 0 rather than NaN.
Value powersOfPieces(TensorBuilder &b, Value pieces, Value peak) {
  int64_t axis = rankOf(pieces) - 1;
  Value own = b.reduce(Combiner::Max, pieces, axis);
  own = b.make<arith::MaximumFOp>(own, b.splatLike(own, std::numeric_limits<float>::lowest()));
  auto power = [&](Value x, Value m) { return b.make<math::ExpOp>(b.make<arith::SubFOp>(x, m)); };
  Value sum = b.reduce(Combiner::Add, power(pieces, b.unreduce(own, shapeOf(pieces), axis)), axis);
  return b.make<arith::MulFOp>(sum, power(own, perPiece(b, pieces, peak)));
}

/// Over pieces with means m, and e = x - m and d = m - mean:
///   sum((x - mean)^2) = sum over pieces of (sum(e^2) + d (2 sum(e) + n d))
/// Nothing cancels, as `sum(e)` is only the rounding error of m.
Value varianceOfPieces(TensorBuilder &b, Value pieces, Value mean) {
  int64_t axis = rankOf(pieces) - 1;
  auto sum = [&](Value x) { return b.reduce(Combiner::Add, x, axis); };
  Value total = sum(pieces), count = b.splatLike(total, static_cast<double>(shapeOf(pieces)[axis]));
  Value ownMean = b.make<arith::DivFOp>(total, count);
  Value centred = b.make<arith::SubFOp>(pieces, b.unreduce(ownMean, shapeOf(pieces), axis));
  Value residue = sum(centred), squares = sum(b.make<arith::MulFOp>(centred, centred));

  Value shift = b.make<arith::SubFOp>(ownMean, perPiece(b, pieces, mean));
  Value twice = b.make<arith::AddFOp>(residue, residue);
  Value slope = b.make<arith::AddFOp>(twice, b.make<arith::MulFOp>(count, shift));
  return b.make<arith::AddFOp>(squares, b.make<arith::MulFOp>(shift, slope));
}

struct ReduceInPieces : impl::ReduceInPiecesPassBase<ReduceInPieces> {
  using ReduceInPiecesPassBase::ReduceInPiecesPassBase;

  /// Each piece is reduced where its elements are at hand: in the epilogue of the contract that
  /// makes them, or in the one sweep that finds a centre and a sum about it. 0 if neither pays.
  int64_t choosePiece(ReduceOp op, Value x, bool isCentred) {
    int64_t row = op.getReducedCount();
    if (op.getAxes().empty() || op.getAxes().front() != rankOf(op) || row <= kTileColumns ||
        (!force && countOf(x) < kMinElements))
      return 0;
    bool isLong = force || row > kLongestBlockRow;
    std::optional<Epilogue> epilogue = Epilogue::leadingTo(x);
    if (epilogue && (epilogue->servesOnly(op) || (isCentred && isLong)))
      if (int64_t piece = pieceOfTile(*epilogue, row))
        return piece;
    return isCentred && (force || row > kLongestTeamRow) ? pieceOfBlock(row) : 0;
  }

  void runOnOperation() override {
    // A centre is cut as the sum about it is, so that they share their pieces' sums.
    SmallVector<std::pair<ReduceOp, arith::SubFOp>> reductions;
    DenseSet<Value> spread;
    getOperation().walk([&](ReduceOp op) {
      arith::SubFOp centred = matchVariance(op);
      if (!centred && op.getReducedCount() > kLongestTeamRow)
        centred = matchSumOfPowers(op);
      reductions.push_back({op, centred});
      if (centred)
        spread.insert(centred.getLhs());
    });
    auto dataOf = [](ReduceOp op, arith::SubFOp centred) -> Value {
      return centred ? centred.getLhs() : op.getSource();
    };
    SmallVector<int64_t> plan;
    for (auto [op, centred] : reductions)
      plan.push_back(choosePiece(op, dataOf(op, centred), spread.contains(dataOf(op, centred))));

    for (auto [reduction, piece] : llvm::zip(reductions, plan)) {
      if (piece == 0)
        continue;
      auto [op, centred] = reduction;
      TensorBuilder builder(op);
      Shape shape(shapeOf(op));
      shape.append({op.getReducedCount() / piece, piece});
      Value pieces = builder.reshape(dataOf(op, centred), shape);
      auto *ofPieces =
          op.getSource().getDefiningOp<math::ExpOp>() ? powersOfPieces : varianceOfPieces;
      Value partial = centred ? ofPieces(builder, pieces, centred.getRhs())
                              : builder.reduce(op.getKind(), pieces, rankOf(op) + 1);
      op.replaceAllUsesWith(builder.reduce(op.getKind(), partial, rankOf(op)));
      op.erase();
    }
    composeViews(getOperation());
  }
};

} // namespace
} // namespace rx
