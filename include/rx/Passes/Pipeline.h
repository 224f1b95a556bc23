#pragma once

#include "rx/Support/Precision.h"
#include "rx/Support/Target.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace rx {

struct PipelineOptions {
  const Target *target = &kTargets.front();
  Precision precision = Precision::Fp32;
  /// Takes every legal rewrite and the split-operand path, whether or not they pay.
  bool force = false;
};

/// Algebra alone: the result has only the ops that the importer makes, and suits any target.
/// `beforeMasks` sees products while they are whole, before a mask cuts them into strips.
void buildAlgebraPipeline(mlir::OpPassManager &passes, bool force,
                          std::unique_ptr<mlir::Pass> beforeMasks = nullptr);

/// The stages of `buildPipeline`. Tuning chooses lowerings after the first, which leaves
/// contractions, and schedules after the second, which leaves kernels.
void buildRewriteStage(mlir::OpPassManager &passes, const PipelineOptions &options);
void buildFusionStage(mlir::OpPassManager &passes, const PipelineOptions &options);
void buildScheduleStage(mlir::OpPassManager &passes);

/// Imported IR to scheduled kernels with planned memory.
void buildPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);

} // namespace rx
