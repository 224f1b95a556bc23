#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// Whether `op` is an fp32 one that `rx-relax-functions` has given a shorter form.
inline bool isRelaxed(Operation *op) {
  auto marked = dyn_cast<arith::ArithFastMathInterface>(op);
  return marked && marked.getFastMathFlagsAttr() &&
         marked.getFastMathFlagsAttr().getValue() != arith::FastMathFlags::none &&
         elementOf(op->getResult(0)).isF32();
}

} // namespace rx
