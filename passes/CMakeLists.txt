add_library(RxViews ComposeViews.cpp)
target_link_libraries(RxViews PUBLIC RxAnalysis MLIRPass MLIRTransforms)
rx_use_mlir(RxViews)
