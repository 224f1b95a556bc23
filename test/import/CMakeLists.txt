add_executable(rx-interpret Inputs/compare-ranges.cpp Inputs/rx-interpret.cpp)
target_link_libraries(rx-interpret PRIVATE RxImport RxReference MLIRAsmParser)
rx_use_mlir(rx-interpret)
