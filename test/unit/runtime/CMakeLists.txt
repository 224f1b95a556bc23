# The command-line tests put this folder on LD_LIBRARY_PATH to give rocm-graph a GPU.
add_library(MockGpu SHARED MockGpu.cpp)
target_link_libraries(MockGpu PRIVATE RxEmulatorAbi)
set_target_properties(MockGpu PROPERTIES
  OUTPUT_NAME amdhip64 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/mock-gpu)

rx_add_unit_test(RuntimeTest SOURCES CApiTest.cpp PackageTest.cpp SessionTest.cpp
  LIBRARIES RxRuntime rocm_graph)
target_compile_definitions(RuntimeTest PRIVATE RX_MOCK_GPU="$<TARGET_FILE:MockGpu>")
add_dependencies(RuntimeTest MockGpu)
