#pragma once

#include "rx/IR/Ops.h"
#include "rx/Passes/Pipeline.h"

#include "mlir/Pass/Pass.h"

namespace rx {

inline llvm::cl::ValuesClass precisionValues() {
  return std::apply(
      [](auto... known) {
        return llvm::cl::values(clEnumValN(known.precision, known.name, known.meaning)...);
      },
      kPrecisions);
}

#define GEN_PASS_DECL
#include "rx/Passes/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "rx/Passes/Passes.h.inc"

} // namespace rx
