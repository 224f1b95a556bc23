add_library(RxViews ComposeViews.cpp SinkBroadcasts.cpp)
target_link_libraries(RxViews PUBLIC RxAnalysis MLIRPass MLIRTransforms)
rx_use_mlir(RxViews)
add_subdirectory(algebra)

add_library(RxPasses
  align/AlignPools.cpp
  align/Epilogue.cpp
  align/ReduceInPieces.cpp
  attention/AttentionTiles.cpp
  attention/Envelopes.cpp
  attention/FuseAttention.cpp
  attention/Pattern.cpp
  attention/Scores.cpp
  contract/LowerContractions.cpp
  contract/Patch.cpp
  contract/Product.cpp
  contract/SplitOperands.cpp
  contract/Staircase.cpp
  contract/TileModel.cpp
  contract/Tiles.cpp
  fuse/Bounds.cpp
  fuse/FuseKernels.cpp
  fuse/Grouping.cpp
  fuse/Slots.cpp
  HoistPrepare.cpp
  LocateByKey.cpp
  MergePhases.cpp
  OutlineConstants.cpp
  Pipeline.cpp
  PlanMemory.cpp
  recurrence/Batcher.cpp
  recurrence/RollSteps.cpp
  recurrence/StackRecurrences.cpp
  recurrence/Teams.cpp
  schedule/ScheduleAttention.cpp
  schedule/ScheduleContract.cpp
  schedule/ScheduleIndexed.cpp
  schedule/ScheduleKernels.cpp
  schedule/ScheduleMap.cpp
  schedule/ScheduleRecurrence.cpp
  schedule/ScheduleReduce.cpp
  schedule/ScheduleStencil.cpp
  SplitReductions.cpp
  SplitSorts.cpp
  WidenWeightArithmetic.cpp)
target_link_libraries(RxPasses PUBLIC RxAlgebra RxViews)
rx_use_mlir(RxPasses)
