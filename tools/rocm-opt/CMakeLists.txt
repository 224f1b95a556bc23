add_executable(rocm-opt rocm-opt.cpp)
target_link_libraries(rocm-opt PRIVATE RxEmit RxImport RxPasses MLIRDialectUtils MLIROptLib)
# Pass plugins use its copy of MLIR and of the dialect.
set_target_properties(rocm-opt PROPERTIES ENABLE_EXPORTS ON)
rx_use_mlir(rocm-opt)
