add_library(RxReference Elementwise.cpp Interpreter.cpp Reductions.cpp Source.cpp Tensor.cpp)
target_link_libraries(RxReference PUBLIC RxIR)
rx_use_mlir(RxReference)
