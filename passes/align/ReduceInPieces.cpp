#include "AffineSum.h"
#include "Epilogue.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Rows.h"
#include "rx/Analysis/Uses.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_REDUCEINPIECESPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// A smaller tensor stays in the cache, and more launches would cost more than rereading it.
constexpr int64_t kMinElements = 1 << 24;
constexpr int64_t kMaxPiece = 4096, kMinRowsInPiece = 16;

/// The shortest piece that is worth taking, and the most columns of a tile that it may leave idle.
struct Thrift {
  int64_t minPiece, maxIdle;
};
/// More may be wasted where pieces save writing a tensor as well as reading it, and nothing else
/// can.
constexpr Thrift kFrugal = {32, kMaxCellSide / 16}, kLavish = {24, kMaxCellSide / 8};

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
int64_t pieceOfTile(const Epilogue &epilogue, int64_t row, Thrift thrift) {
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
    for (int64_t piece = kMaxCellSide; piece >= thrift.minPiece; piece -= step)
      if (std::gcd(columns, row) % piece == 0 && kMaxCellSide % piece <= thrift.maxIdle)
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

/// For pieces of n elements with means m: n, e = x - m, sum(e), and d = m - mean. That sum is only
/// the rounding error of m.
struct Deviations {
  Value count, centred, residue, shift;
};

Deviations deviationsOf(TensorBuilder &b, Value pieces, Value mean) {
  int64_t axis = rankOf(pieces) - 1;
  Value total = b.reduce(Combiner::Add, pieces, axis);
  Value count = b.splatLike(total, static_cast<double>(shapeOf(pieces)[axis]));
  Value ownMean = b.make<arith::DivFOp>(total, count);
  Value centred = b.make<arith::SubFOp>(pieces, b.unreduce(ownMean, shapeOf(pieces), axis));
  Value residue = b.reduce(Combiner::Add, centred, axis);
  return {count, centred, residue, b.make<arith::SubFOp>(ownMean, perPiece(b, pieces, mean))};
}

/// sum((x - mean)^2) = sum over pieces of (sum(e^2) + d (2 sum(e) + n d)), where nothing cancels.
Value varianceOfPieces(TensorBuilder &b, Value pieces, Value mean) {
  auto [count, centred, residue, shift] = deviationsOf(b, pieces, mean);
  Value squares =
      b.reduce(Combiner::Add, b.make<arith::MulFOp>(centred, centred), rankOf(pieces) - 1);
  Value twice = b.make<arith::AddFOp>(residue, residue);
  Value slope = b.make<arith::AddFOp>(twice, b.make<arith::MulFOp>(count, shift));
  return b.make<arith::AddFOp>(squares, b.make<arith::MulFOp>(shift, slope));
}

/// Whether the first axis of `op` is the rows of a contract that nothing else needs, and fits a
/// tile.
bool startsWithRows(ReduceOp op) {
  std::optional<Epilogue> epilogue = Epilogue::leadingTo(op.getSource());
  if (op.getAxes().size() < 2 || !epilogue || !epilogue->servesOnly(op))
    return false;
  int64_t rows = rowsOf(epilogue->contract);
  return shapeOf(op.getSource())[op.getAxes().front()] == rows && rows >= kMinRowsInPiece &&
         rows <= kMaxCellSide && countOf(op.getSource()) == countOf(epilogue->contract);
}

void reduceFirstAxisApart(ReduceOp op) {
  TensorBuilder builder(op);
  Value partial = builder.reduce(op.getKind(), op.getSource(), op.getAxes().front());
  auto others = llvm::map_to_vector(op.getAxes().drop_front(), [](int64_t i) { return i - 1; });
  op.replaceAllUsesWith(builder.reduce(op.getKind(), partial, others));
}

struct ReduceInPieces : impl::ReduceInPiecesPassBase<ReduceInPieces> {
  using ReduceInPiecesPassBase::ReduceInPiecesPassBase;

  bool isWorthCutting(ReduceOp op) {
    return !op.getAxes().empty() && op.getAxes().front() == rankOf(op) &&
           op.getReducedCount() > kMaxCellSide && !multipliesFloats(op) &&
           (force || countOf(op.getSource()) >= kMinElements);
  }

  /// A piece from which a sum of the normalised values follows too, so that x is not read again.
  static int64_t choosePiece(ReduceOp variance, Value x, const AffineSum &normalized) {
    int64_t run = std::gcd(variance.getReducedCount(), normalized.run);
    std::optional<Epilogue> epilogue = Epilogue::leadingTo(x);
    int64_t piece = epilogue ? pieceOfTile(*epilogue, run, kLavish) : 0;
    return piece != 0 ? piece : pieceOfBlock(run);
  }

  /// Each piece is reduced where its elements are at hand: in the epilogue of the contract that
  /// makes them, or in the one sweep that finds a centre and a sum about it. 0 if neither pays.
  int64_t choosePiece(ReduceOp op, Value x, bool isCentred) {
    int64_t row = op.getReducedCount();
    bool isLong = force || row > kLongestBlockRow;
    std::optional<Epilogue> epilogue = Epilogue::leadingTo(x);
    if (epilogue && (epilogue->servesOnly(op) || (isCentred && isLong)))
      if (int64_t piece =
              pieceOfTile(*epilogue, row, isCentred || startsWithRows(op) ? kFrugal : kLavish))
        return piece;
    // A team is slower to read a row than pieces are, but can go on to store what it has kept.
    bool suitsTeam = !force && row <= kLongestTeamRow && !isOnlyReduced(x, /*throughViews=*/true);
    return isCentred && isLong && !suitsTeam ? pieceOfBlock(row) : 0;
  }

  struct Cut {
    ReduceOp op;
    Value data;
    arith::SubFOp centred;
    std::optional<AffineSum> normalized;
    int64_t piece = 0;
  };

  SmallVector<Cut, 0> plan() {
    SmallVector<Cut, 0> cuts;
    // A centre is cut as the sum about it is, so that they share their pieces' sums.
    DenseSet<Value> spread;
    DenseMap<std::pair<Value, int64_t>, int64_t> agreed;
    getOperation().walk([&](ReduceOp op) {
      if (!isWorthCutting(op))
        return;
      Cut cut{op, op.getSource(), matchVariance(op)};
      if (cut.centred)
        cut.normalized = AffineSum::from(cut.centred, op.getSource().getDefiningOp());
      else if (force || op.getReducedCount() > kLongestTeamRow)
        cut.centred = matchSumOfPowers(op);
      if (cut.centred)
        spread.insert(cut.data = cut.centred.getLhs());
      if (int64_t piece = cut.normalized ? choosePiece(op, cut.data, *cut.normalized) : 0)
        cut.piece = agreed[{cut.data, op.getReducedCount()}] = piece;
      else
        cut.normalized.reset();
      cuts.push_back(cut);
    });
    for (Cut &cut : cuts)
      if (cut.piece == 0)
        cut.piece = agreed.lookup_or({cut.data, cut.op.getReducedCount()},
                                     choosePiece(cut.op, cut.data, spread.contains(cut.data)));
    return cuts;
  }

  /// What it replaces is left unused.
  static void apply(Cut cut) {
    auto &[op, data, centred, normalized, piece] = cut;
    TensorBuilder builder(op);
    Shape shape(shapeOf(op));
    shape.append({op.getReducedCount() / piece, piece});
    Value pieces = builder.reshape(centred ? centred.getLhs() : op.getSource(), shape);
    auto *ofPieces =
        op.getSource().getDefiningOp<math::ExpOp>() ? powersOfPieces : varianceOfPieces;
    Value partial = centred ? ofPieces(builder, pieces, centred.getRhs())
                            : builder.reduce(op.getKind(), pieces, rankOf(op) + 1);
    op.replaceAllUsesWith(builder.reduce(op.getKind(), partial, rankOf(op)));
    if (normalized) {
      builder.setInsertionPoint(normalized->sum);
      pieces = builder.reshape(centred.getLhs(), shape);
      auto [count, unused, residue, shift] = deviationsOf(builder, pieces, centred.getRhs());
      normalized->takeFromMeans(
          builder.make<arith::AddFOp>(builder.make<arith::DivFOp>(residue, count), shift));
    }
  }

  void runOnOperation() override {
    for (const Cut &cut : plan())
      if (cut.piece != 0)
        apply(cut);
      else if (startsWithRows(cut.op))
        reduceFirstAxisApart(cut.op);
    composeViews(getOperation());
  }
};

} // namespace
} // namespace rx
