add_executable(rocm-graph-c-client CClient.cpp)
target_link_libraries(rocm-graph-c-client PRIVATE rocm_graph RxSupport)
# The build folder may be copied to another machine.
set_target_properties(rocm-graph-c-client PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
