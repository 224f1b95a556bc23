#include "SyntheticInput.h"

#include "rx/Analysis/Uses.h"
#include "rx/IR/Attention.h"
#include "rx/IR/Indexed.h"
#include "rx/IR/Recurrence.h"

#include "llvm/Support/xxhash.h"

namespace rx {

/// These keep halves and fp8 normal.
constexpr int kLeastExponent = -11, kLeastFp8Exponent = -3;

SyntheticInput::SyntheticInput(BlockArgument input, uint64_t seed)
    : seed(seed), number(input.getArgNumber()), elementBytes(bytesOf(elementOf(input))) {
  if (auto type = dyn_cast<FloatType>(elementOf(input))) {
    fractionBits = static_cast<int>(type.getFPMantissaWidth()) - 1;
    bias = APFloat::semanticsMaxExponent(type.getFloatSemantics());
  } else if (elementOf(input).isInteger(1)) {
    least = 0;
    choices = 2;
  }
  DenseSet<Value> seen;
  suitTo(input, seen);
}

static bool hasFreshOperand(RepairOp repair) {
  return llvm::any_of(repair->getBlock()->getOps<MatmulOp>(),
                      [](MatmulOp matmul) { return bool(matmul.getFresh()); });
}

/// The repair whose result `use` is added to, if any.
static RepairOp repairBeside(OpOperand &use) {
  auto sum = dyn_cast<arith::AddFOp>(use.getOwner());
  return sum ? beneathViews(sum->getOperand(1 - use.getOperandNumber())).getDefiningOp<RepairOp>()
             : RepairOp();
}

static bool isScaleOfHalves(OpOperand &use) {
  auto view = use.get().getDefiningOp<ViewOp>();
  return view && countOf(view) > 2 * countOf(view.getSource()) && use.getOperandNumber() == 1 &&
         isa<arith::MulFOp>(use.getOwner()) &&
         llvm::any_of(use.getOwner()->getUsers(), llvm::IsaPred<arith::TruncFOp>);
}

/// Follows `value` through the ops that keep its sign and its size.
void SyntheticInput::suitTo(Value value, DenseSet<Value> &seen) {
  auto log2 = [](int64_t count) { return static_cast<int>(llvm::Log2_64_Ceil(count | 1)); };
  auto limit = [&](int most) {
    exponent = std::clamp(most, elementBytes == 1 ? kLeastFp8Exponent : kLeastExponent, exponent);
  };
  // A sum of n products of two such numbers, with random signs, is near 1.
  auto summedOver = [&](int64_t count) { limit(-log2(count) / 4); };
  // The longer a repair takes, the fewer there are.
  auto thresholdExponent = [&](RepairOp repair) {
    return std::min(-6, 3 - log2(shapeOf(repair.getLhs())[2]));
  };
  if (!seen.insert(value).second)
    return;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    unsigned position = use.getOperandNumber();
    auto repair = dyn_cast<RepairOp>(user);
    auto reduce = dyn_cast<ReduceOp>(user);
    if (repair && value == repair.getDoubtful() && hasFreshOperand(repair)) {
      // The kernel compares this threshold with sums in a scale of its own. Zero suits any scale.
      least = fractionBits = 0;
      choices = 1;
    } else if (repair && value == repair.getDoubtful()) {
      isSigned = false;
      limit(thresholdExponent(repair));
    } else if (RepairOp beside = repairBeside(use); beside && !hasFreshOperand(beside)) {
      // A larger addend would excuse every repair.
      limit(thresholdExponent(beside) - 3);
    } else if (repair && value != repair.getEstimate()) {
      // Repaired outputs are the largest, which gets them sampled however few they are.
      limit(2 - log2(shapeOf(value)[2]) / 4);
    } else if (isScaleOfHalves(use)) {
      // As a real scale does, a power of two leaves the halves exact. A small one loses some bits.
      isPowerOfTwo = true;
      limit(-6);
    } else if (isa<MatmulOp>(user)) {
      summedOver(shapeOf(value)[2]);
    } else if (auto attention = dyn_cast<AttentionOp>(user); attention && rankOf(value) == 0) {
      // Most of the keys count.
      least = attention.getScoreShape()[2] / 2;
      choices = attention.getScoreShape()[2] - least + 1;
    } else if (attention) {
      // Small scores, and values that do not cancel, keep the bounds of halves close.
      isSigned &= value != attention.getValues();
      summedOver(shapeOf(attention.getKeys())[2]);
    } else if (auto recurrence = dyn_cast<RecurrenceOp>(user)) {
      // Larger weights would let an unbounded state overflow.
      if (value == recurrence.getWeights() || value == recurrence.getFeed())
        limit(-log2(recurrence.getUnits()) / 2 - 1);
    } else if (auto sort = dyn_cast<SortOp>(user); sort && sort.getMerges()) {
      sortedRun = sort.getLength() / 2;
      sortedSpan = sort.getDescending() ? -sortedRun : sortedRun;
    } else if (auto scatter = dyn_cast<ScatterOp>(user); scatter && value == scatter.getKeys()) {
      sortedRun = scatter.getUpdatesPerLine();
      sortedSpan = shapeOf(scatter)[scatter.getAxis()];
    } else if (auto gather = dyn_cast<GatherOp>(user); gather && position == 1) {
      int64_t extent = std::max<int64_t>(shapeOf(gather.getSource()).back(), 1);
      extent = std::min<uint64_t>(extent, 1ULL << (8 * elementBytes - 1));
      choices = least == 0 ? std::min(choices, extent) : extent;
      least = 0;
    } else if (isa<math::SqrtOp, math::RsqrtOp, math::LogOp, math::Log1pOp>(user) ||
               (isa<math::PowFOp>(user) && position == 0)) {
      isSigned = false;
    } else if (!isa<YieldOp, math::AbsFOp, math::ExpOp>(user) &&
               !(isa<arith::MulFOp>(user) && user->getOperand(0) == user->getOperand(1))) {
      if (reduce && reduce.getKind() == Combiner::Add)
        summedOver(reduce.getReducedCount());
      suitTo(user->getResult(0), seen);
    }
  }
}

uint64_t SyntheticInput::sortedWord(int64_t offset, uint64_t hash) const {
  // Each element lies at random within its share of the span.
  double share = (static_cast<double>(offset % sortedRun) + static_cast<double>(hash >> 56) / 256) /
                 static_cast<double>(sortedRun);
  auto span = static_cast<double>(sortedSpan);
  if (fractionBits == 0) {
    auto limit = static_cast<double>(llvm::maxIntN(8 * elementBytes));
    return static_cast<int64_t>(share * std::clamp(span, -limit, limit));
  }
  return elementBytes == 8 ? std::bit_cast<uint64_t>(share * span)
                           : std::bit_cast<uint32_t>(static_cast<float>(share * span));
}

void SyntheticInput::write(int64_t first, int64_t count, char *to) const {
  for (int64_t offset = first; offset < first + count; ++offset, to += elementBytes) {
    const uint64_t key[] = {seed, number, static_cast<uint64_t>(offset)};
    uint64_t hash = llvm::xxh3_64bits(ArrayRef(reinterpret_cast<const uint8_t *>(key), sizeof key));
    uint64_t word = least + hash % choices;
    if (sortedRun > 0) {
      word = sortedWord(offset, hash);
    } else if (fractionBits > 0) {
      uint64_t sign = isSigned ? hash >> 63 : 0, field = bias + exponent - (hash >> 61 & 3);
      word = sign << (8 * elementBytes - 1) | field << fractionBits |
             (isPowerOfTwo ? 0 : hash & ((1ULL << fractionBits) - 1));
    }
    std::memcpy(to, &word, elementBytes);
  }
}

} // namespace rx
