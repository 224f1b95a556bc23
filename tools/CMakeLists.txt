add_subdirectory(onnxruntime)
add_subdirectory(rocm-graph)
add_subdirectory(rocm-opt)
