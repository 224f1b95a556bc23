add_executable(rx-interpret Inputs/rx-interpret.cpp)
target_link_libraries(rx-interpret PRIVATE RxImport RxReference)
rx_use_mlir(rx-interpret)
