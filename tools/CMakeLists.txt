add_subdirectory(rocm-graph)
add_subdirectory(rocm-opt)
