# The compiler carries the device headers, so that it is one file to install.
set(device ${CMAKE_CURRENT_SOURCE_DIR}/device)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${device} ${device}/*.h)
list(TRANSFORM headers PREPEND ${device}/ OUTPUT_VARIABLE header_paths)
set(embedded ${PROJECT_BINARY_DIR}/include/rx/DeviceHeaders.inc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${device} "-DFILES=${headers}" -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
  DEPENDS ${header_paths} VERBATIM)

add_library(RxEmit
  emit/Code.cpp
  emit/ContractFunctors.cpp
  emit/DeviceHeaders.cpp
  emit/EmitAttention.cpp
  emit/EmitContract.cpp
  emit/EmitHip.cpp
  emit/EmitIndexed.cpp
  emit/EmitMap.cpp
  emit/EmitRecurrence.cpp
  emit/EmitReduce.cpp
  emit/EmitScan.cpp
  emit/EmitStencil.cpp
  emit/Evaluator.cpp
  emit/LiveIndices.cpp
  emit/Scalars.cpp
  ${embedded})
target_link_libraries(RxEmit PUBLIC RxAnalysis)
rx_use_mlir(RxEmit)
