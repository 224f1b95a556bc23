#include "rx/IR/Attention.h"

#include "rx/IR/Builder.h"

#define GET_OP_CLASSES
#include "rx/IR/Attention.cpp.inc"

namespace rx {

/// A block has at least this many queries.
static constexpr int64_t kQueriesPerBlock = 64;

int64_t Band::countPairs(int64_t queries, int64_t keys) const {
  auto triangle = [](int64_t side) { return side > 0 ? side * (side + 1) / 2 : 0; };
  // Those with key < query + offset.
  auto below = [&](int64_t offset) {
    return triangle(queries - 1 + offset) - triangle(offset - 1) -
           triangle(queries - 1 + offset - keys) + triangle(offset - 1 - keys);
  };
  return below(upper + 1) - below(lower);
}

Shape AttentionOp::getScoreShape() {
  return {shapeOf(getQueries())[0], shapeOf(getQueries())[1], shapeOf(getKeys())[1]};
}

Skeleton AttentionOp::getSkeleton() { return Skeleton::Attention; }
Shape AttentionOp::getDomain() { return Shape(getType().getShape()); }
Indices AttentionOp::getPlace() { return TensorBuilder(*this).dims(3); }

bool AttentionOp::rereads(OpOperand &operand) {
  return (&operand == &getKeysMutable() || &operand == &getValuesMutable()) &&
         getScoreShape()[1] > kQueriesPerBlock;
}

int64_t AttentionOp::getFlops() {
  Shape scores = getScoreShape();
  return 2 * scores[0] * Band{getLower(), getUpper()}.countPairs(scores[1], scores[2]) *
         (shapeOf(getKeys())[2] + shapeOf(getValues())[2]);
}

LogicalResult AttentionOp::verifyRegions() {
  Shape scores = getScoreShape();
  int64_t depth = shapeOf(getQueries())[2], columns = shapeOf(getValues())[2];
  if (shapeOf(getKeys()) != ArrayRef{scores[0], scores[2], depth} ||
      shapeOf(getValues()) != ArrayRef{scores[0], scores[2], columns} ||
      getType().getShape() != ArrayRef{scores[0], scores[1], columns} ||
      std::min({scores[0], scores[1], scores[2], depth, columns}) < 1)
    return emitOpError(
        "needs queries, keys, values and a result whose sizes are positive and agree");
  if (getLower() <= -scores[1] || getLower() > getUpper() || getUpper() >= scores[2])
    return emitOpError("needs a band that lies within its scores");
  if (!getScale().isFiniteNonZero() || getScale().isNegative())
    return emitOpError("needs a positive scale");
  if (getThin() && (!getSoftmax() || getHalves() != 0))
    return emitOpError("can be thin only with a softmax, and without halves");
  if (OperandRange last = getLast();
      !last.empty() && (last.size() != 2 || !getThin() || !getKeyCount() ||
                        shapeOf(last[0]) != ArrayRef<int64_t>{scores[0], 1, depth} ||
                        shapeOf(last[1]) != ArrayRef<int64_t>{scores[0], 1, columns}))
    return emitOpError("can have a last key and value only if it is thin and counts its keys");

  SmallVector<Type> arguments = {getType().clone(scores)};
  llvm::append_range(arguments, getTerms().getTypes());
  bool isWellFormed =
      llvm::equal(getBody()->getArgumentTypes(), arguments) &&
      llvm::all_of(getTerms(), [&](Value term) { return shapeOf(term) == ArrayRef(scores); }) &&
      isa<ScoreOp>(getBody()->back()) &&
      llvm::all_of(getBody()->without_terminator(),
                   [](Operation &op) { return isElementwise(&op); });
  if (!isWellFormed)
    return emitOpError(
        "needs a region of elementwise work on its dots and on terms of their shape");
  return success();
}

} // namespace rx
