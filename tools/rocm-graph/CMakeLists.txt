find_package(CLI11 REQUIRED CONFIG)

add_executable(rocm-graph rocm-graph.cpp)
target_compile_definitions(rocm-graph PRIVATE RX_VERSION="${PROJECT_VERSION}")
target_link_libraries(rocm-graph PRIVATE RxDriver CLI11::CLI11)
