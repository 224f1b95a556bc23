#include "rx/IR/Builder.h"
#include "rx/IR/Indexed.h"
#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_SPLITSORTSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// A value that no element of a sorted row comes after.
TypedAttr lastOf(SortOp op) {
  Type element = elementOf(op.getSource());
  if (isa<FloatType>(element) && !op.getDescending())
    return FloatAttr::get(element, std::numeric_limits<double>::quiet_NaN());
  return identityOf(op.getDescending() ? Combiner::Max : Combiner::Min, element);
}

/// Cuts each row of `values` into pieces of `length`, with `fill` past its end.
Value cut(TensorBuilder &b, Value values, int64_t length, TypedAttr fill) {
  int64_t rows = shapeOf(values)[0], count = shapeOf(values)[1];
  AffineExpr position = b.dim(1) * length + b.dim(2);
  return b.view(values, {rows, llvm::divideCeilSigned(count, length), length}, {b.dim(0), position},
                count - 1 - position, fill);
}

/// The elements of each piece that `order` names, as rows again.
Value pick(TensorBuilder &b, Value pieces, Value order) {
  Shape shape(shapeOf(order));
  shape.push_back(shapeOf(pieces)[2]);
  Value picked = b.make<GatherOp>(typeOf(order).clone(elementOf(pieces)),
                                  b.broadcast(pieces, shape, {0, 1, 3}), order);
  return b.reshape(b.make<MaterializeOp>(picked), {shape[0], shape[1] * shape[2]});
}

/// sort(x) => sort(the first elements of each sorted piece of x), until one piece is left
/// Ties keep their order, as pieces do. So padding, which comes last, is never among the result.
void split(SortOp op) {
  TensorBuilder b(op);
  Shape shape = {countOf(shapeOf(op).drop_back()), op.getLength()};
  Value keys = b.reshape(op.getSource(), shape);
  Value positions =
      b.broadcast(b.make<IotaOp>(RankedTensorType::get(shape[1], b.getI64Type())), shape);
  // The rows are sorted in runs of this length.
  int64_t run = 1;
  do {
    // Sorting afresh takes in more runs at once, where they are short.
    bool merges = 4 * run > SortOp::kMostInBlock;
    int64_t length = merges ? 2 * run : std::min(SortOp::kMostInBlock, shapeOf(keys)[1]);
    run = std::min(length, op.getKept());
    Value pieces = cut(b, keys, length, lastOf(op));
    auto type = RankedTensorType::get({shape[0], shapeOf(pieces)[1], run}, b.getI64Type());
    Value order = b.make<SortOp>(type, pieces, op.getDescending(), merges);
    keys = pick(b, pieces, order);
    positions = pick(b, cut(b, positions, length, {}), order);
  } while (shapeOf(keys)[1] > run);
  op.replaceAllUsesWith(b.reshape(positions, shapeOf(op)));
  op.erase();
}

struct SplitSorts : impl::SplitSortsPassBase<SplitSorts> {
  void runOnOperation() override {
    getOperation()->walk([](SortOp op) {
      if (op.getLength() > SortOp::kMostInBlock && !op.getMerges() && countOf(op) > 0)
        split(op);
    });
  }
};

} // namespace
} // namespace rx
