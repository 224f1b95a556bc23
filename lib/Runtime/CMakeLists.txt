find_package(nlohmann_json REQUIRED CONFIG GLOBAL)

# A plain include path would let the device's math.h hide the C library's.
add_library(RxEmulatorAbi INTERFACE)
target_compile_options(RxEmulatorAbi INTERFACE -iquote${PROJECT_SOURCE_DIR}/codegen/device)

add_library(RxRuntime
  CudaDevice.cpp EmulatorDevice.cpp Executor.cpp GpuDevice.cpp HipDevice.cpp HostRun.cpp Inputs.cpp
  IsolatedBuffers.cpp LoadedBucket.cpp LoadedPackage.cpp Manifest.cpp Package.cpp PackageFile.cpp
  Plan.cpp Session.cpp SizeExpr.cpp)
target_link_libraries(RxRuntime PUBLIC RxSupport PRIVATE RxEmulatorAbi nlohmann_json::nlohmann_json)

add_library(rocm_graph SHARED CApi.cpp SessionPool.cpp)
target_compile_definitions(rocm_graph PRIVATE RX_VERSION="${PROJECT_VERSION}")
target_include_directories(rocm_graph INTERFACE $<INSTALL_INTERFACE:include>)
target_link_libraries(rocm_graph PRIVATE RxRuntime)
target_link_options(rocm_graph PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/rocm_graph.map LINKER:--no-undefined)
set_target_properties(rocm_graph PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib SOVERSION 0 EXPORT_NAME Runtime)
