find_package(MLIR 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

# MLIR's archives name the 150 MB libLLVM.so. Linking the few components that they use instead
# gives small tools that start fast and run on machines without LLVM.
llvm_map_components_to_libnames(llvm_components support core object frontendopenmp)
get_directory_property(imported_targets IMPORTED_TARGETS)
foreach(target IN LISTS imported_targets)
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(target MATCHES "^MLIR" AND libraries)
    list(TRANSFORM libraries REPLACE "^LLVM$" "${llvm_components}")
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
  endif()
endforeach()

# Gives `target` MLIR's headers, the generated ones and the precompiled header.
function(rx_use_mlir target)
  target_include_directories(${target} SYSTEM PUBLIC ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
  add_dependencies(${target} RxIncGen)
  if(target STREQUAL RxIR)
    target_precompile_headers(RxIR PRIVATE ${PROJECT_SOURCE_DIR}/lib/IR/Precompiled.h)
  elseif(NOT target STREQUAL rocm-opt)
    # The header is built as PIC, and executables would be PIE.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
    target_precompile_headers(${target} REUSE_FROM RxIR)
  endif()
endfunction()
