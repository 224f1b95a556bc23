add_library(RxAnalysis Accesses.cpp Cost.cpp HiddenSums.cpp IndexSimplifier.cpp Liveness.cpp
  Narrow.cpp Relayout.cpp Stencil.cpp WeightOnly.cpp)
target_link_libraries(RxAnalysis PUBLIC RxIR)
rx_use_mlir(RxAnalysis)
