add_executable(rocm-opt rocm-opt.cpp)
target_link_libraries(rocm-opt PRIVATE RxEmit RxImport RxPasses MLIROptLib)
rx_use_mlir(rocm-opt)
