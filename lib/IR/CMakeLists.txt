add_library(RxIR Append.cpp Attention.cpp Builder.cpp Control.cpp Dialect.cpp Indexed.cpp Ops.cpp
  Overlay.cpp Recurrence.cpp Scan.cpp)
target_link_libraries(RxIR PUBLIC RxSupport MLIRArithDialect MLIRFuncDialect MLIRIR MLIRMathDialect)
rx_use_mlir(RxIR)
