# pip builds from a bare clone, so this installs what `./dev build` would have. pip's PYTHONPATH
# hides the packages that the script runs.
set(deps "$ENV{ROCM_GRAPH_DEPS}")
if(NOT deps)
  set(deps ${CMAKE_SOURCE_DIR}/.deps)
endif()
execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH ${CMAKE_SOURCE_DIR}/dev deps
  COMMAND_ERROR_IS_FATAL ANY)
list(APPEND CMAKE_PREFIX_PATH ${deps}/onnx)
