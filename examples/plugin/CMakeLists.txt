cmake_minimum_required(VERSION 3.20)
project(RocmOptPlugin CXX)

find_package(RocmGraph 0.1 REQUIRED)
find_path(MLIR_INCLUDE mlir/Pass/Pass.h HINTS /usr/lib/llvm-22/include REQUIRED)
find_program(FILECHECK FileCheck HINTS /usr/lib/llvm-22/bin REQUIRED)
find_program(LIT lit REQUIRED)

# It links nothing: rocm-opt supplies MLIR and the dialect when it loads the plugin.
add_library(DelayNegation MODULE DelayNegation.cpp)
target_include_directories(DelayNegation SYSTEM PRIVATE ${MLIR_INCLUDE})
target_link_libraries(DelayNegation PRIVATE RocmGraph::PluginHeaders)

add_custom_target(check
  COMMAND ${LIT} -v ${PROJECT_SOURCE_DIR}/test -Dbuild=${PROJECT_BINARY_DIR}
          -Dplugin=$<TARGET_FILE:DelayNegation> -Drocm_opt=${ROCM_GRAPH_OPT}
          -Dfilecheck=${FILECHECK}
  DEPENDS DelayNegation VERBATIM)
