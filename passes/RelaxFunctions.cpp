// Marks fp32 functions whose result needs less than their full accuracy, as in a sigmoid or a GELU.
//
//   afn on exp, tanh or erf: only 1 or more is added to it, so its error may be a few ulp of 1
//   arcp on a division: a product with the reciprocal does, as the divisor is inexact and ordinary
//
// The mark is on the op, so that every kernel that computes a value gets the same bits.

#include "algebra/Ranges.h"
#include "rx/Passes/Passes.h"

namespace rx {
#define GEN_PASS_DEF_RELAXFUNCTIONSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

/// The reciprocal of anything larger is denormal, and a GPU gives 0 for it.
constexpr double kLargestDivisor = 0x1p126;

bool addsAtLeastOne(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp>(op) && llvm::any_of(op->getOperands(), [](Value term) {
           auto constant = dyn_cast_or_null<FloatAttr>(splatOf(term));
           return constant && std::abs(constant.getValueAsDouble()) >= 1;
         });
}

/// Whether sums and products lead to `value` from an exponential.
bool comesFromExp(Value value, int depth = 3) {
  Operation *op = value.getDefiningOp();
  return isa_and_nonnull<math::ExpOp>(op) ||
         (depth > 0 && isa_and_nonnull<arith::AddFOp, arith::MulFOp>(op) &&
          llvm::any_of(op->getOperands(), [&](Value x) { return comesFromExp(x, depth - 1); }));
}

bool mayUseReciprocal(arith::DivFOp op, algebra::Ranges &ranges) {
  if (!comesFromExp(op.getRhs()))
    return false;
  algebra::Range divisor = ranges.of(op.getRhs());
  return divisor.min >= 1 &&
         (divisor.max <= kLargestDivisor || ranges.of(op.getLhs()).largest() <= 1);
}

struct RelaxFunctions : impl::RelaxFunctionsPassBase<RelaxFunctions> {
  void runOnOperation() override {
    algebra::Ranges ranges;
    getOperation().walk([&](Operation *op) {
      if (!isElementwise(op) || !elementOf(op->getResult(0)).isF32())
        return;
      TypeSwitch<Operation *>(op)
          .Case<math::ExpOp, math::TanhOp, math::ErfOp>([](auto function) {
            if (llvm::all_of(function->getUsers(), addsAtLeastOne))
              function.setFastmath(arith::FastMathFlags::afn);
          })
          .Case([&](arith::DivFOp division) {
            if (mayUseReciprocal(division, ranges))
              division.setFastmath(arith::FastMathFlags::arcp);
          });
    });
  }
};

} // namespace
} // namespace rx
