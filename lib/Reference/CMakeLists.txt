add_library(RxReference
  Bounds.cpp Elementwise.cpp Interpreter.cpp Points.cpp Pointwise.cpp PointwiseAttention.cpp
  Indexed.cpp Model.cpp RangedShapes.cpp Recurrence.cpp Reductions.cpp Source.cpp Tensor.cpp)
target_link_libraries(RxReference PUBLIC RxIR)
rx_use_mlir(RxReference)
