#pragma once

#include "rx/IR/Ops.h"
#include "rx/Passes/Pipeline.h"

#include "mlir/Pass/Pass.h"

namespace rx {

inline llvm::cl::ValuesClass precisionValues() {
  return llvm::cl::values(clEnumValN(Precision::Fp32, "fp32", "as accurate as fp32"),
                          clEnumValN(Precision::Bf16, "bf16", "8 bits, with fp32's range"),
                          clEnumValN(Precision::Tf32, "tf32", "11 bits, with fp32's range"),
                          clEnumValN(Precision::Fp16, "fp16", "operands rounded to fp16"));
}

#define GEN_PASS_DECL
#include "rx/Passes/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "rx/Passes/Passes.h.inc"

} // namespace rx
