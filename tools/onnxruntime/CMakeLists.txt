# ONNX Runtime hands the plugin its functions, so only its headers are needed.
find_path(ORT_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime/core/session REQUIRED)

add_library(rocm_graph_ort MODULE
  Gpu.cpp Grouping.cpp Partition.cpp Provider.cpp Subgraph.cpp Transfer.cpp Variant.cpp)
target_compile_definitions(rocm_graph_ort PRIVATE ORT_API_MANUAL_INIT)
target_include_directories(rocm_graph_ort SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
target_link_libraries(rocm_graph_ort PRIVATE rocm_graph RxRuntime)
target_link_options(rocm_graph_ort PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/provider.map LINKER:--no-undefined)
set_target_properties(rocm_graph_ort PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
install(TARGETS rocm_graph_ort LIBRARY DESTINATION lib COMPONENT compiler)
