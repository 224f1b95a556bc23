# What `cmake --install` copies, and the Debian package that `cpack` makes of it.
include(CMakePackageConfigHelpers)
set(config_folder lib/cmake/RocmGraph)

add_library(RxPluginHeaders INTERFACE)
target_include_directories(RxPluginHeaders INTERFACE $<INSTALL_INTERFACE:include/rocm-opt>)
target_compile_features(RxPluginHeaders INTERFACE cxx_std_20)
set_target_properties(RxPluginHeaders PROPERTIES EXPORT_NAME PluginHeaders)

install(TARGETS rocm_graph RxPluginHeaders EXPORT RocmGraph
  LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT development)
install(TARGETS rocm-graph RUNTIME DESTINATION bin COMPONENT compiler)
install(TARGETS rocm-opt RUNTIME DESTINATION bin COMPONENT plugins)
install(DIRECTORY include/rx/IR include/rx/Support ${PROJECT_BINARY_DIR}/include/rx/IR
  DESTINATION include/rocm-opt/rx COMPONENT plugins FILES_MATCHING PATTERN *.h PATTERN *.h.inc)

write_basic_package_version_file(RocmGraphConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES include/rocm_graph.h DESTINATION include COMPONENT development)
install(FILES cmake/RocmGraphConfig.cmake ${PROJECT_BINARY_DIR}/RocmGraphConfigVersion.cmake
  DESTINATION ${config_folder} COMPONENT development)
install(EXPORT RocmGraph NAMESPACE RocmGraph:: DESTINATION ${config_folder} COMPONENT development)

# Every component holds code of others, linked statically or compiled in from headers.
include(cmake/Notices.cmake)
foreach(component runtime compiler development plugins)
  install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION share/doc/rocm-graph
    COMPONENT ${component})
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME rocm-graph)
set(CPACK_PACKAGE_CONTACT "The rocm-opt maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "ONNX compiler and runtime for AMD GPUs")
set(CPACK_PACKAGE_DESCRIPTION "Compiles ONNX models to HIP kernels, and runs them from C or C++.")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL runtime compiler development plugins)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang-22, lld-22")
# HIP is opened at run time, and compiling needs none. These are AMD's name and Debian's.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "hip-runtime-amd (>= 6.0) | libamdhip64-6 | libamdhip64-7")
include(CPack)
