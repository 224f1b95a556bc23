# find_package(RocmGraph) gives:
#   RocmGraph::Runtime         the C API
#   RocmGraph::PluginHeaders   the rx dialect's headers, for a pass plugin
#   ROCM_GRAPH_COMPILER        the path of rocm-graph
#   ROCM_GRAPH_OPT             the path of rocm-opt
include(${CMAKE_CURRENT_LIST_DIR}/RocmGraph.cmake)
find_program(ROCM_GRAPH_OPT rocm-opt HINTS ${CMAKE_CURRENT_LIST_DIR}/../../../bin)
find_program(ROCM_GRAPH_COMPILER rocm-graph HINTS ${CMAKE_CURRENT_LIST_DIR}/../../../bin)

# rocm_graph_add_model(<name> MODEL <file.onnx> TARGETS <gpu>... [OPTIONS <flag>...]
#                      [DEPENDS <file>...])
#
# Adds the target <name>, which compiles the model into <name>.rxp in the current build folder.
# OPTIONS go to `rocm-graph compile`. It runs again if the model, its external data, a file that
# OPTIONS name or one of DEPENDS changes.
function(rocm_graph_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL" "TARGETS;OPTIONS;DEPENDS")
  if(NOT arg_MODEL OR NOT arg_TARGETS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Use rocm_graph_add_model(${name} MODEL <file.onnx> TARGETS <gpu>...)")
  elseif(NOT ROCM_GRAPH_COMPILER)
    message(FATAL_ERROR "rocm-graph was not found; install it, or set ROCM_GRAPH_COMPILER")
  endif()
  get_filename_component(model ${arg_MODEL} ABSOLUTE)
  if(EXISTS ${model})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model})
    get_filename_component(folder ${model} DIRECTORY)
    get_filename_component(file ${model} NAME)
    execute_process(COMMAND ${ROCM_GRAPH_COMPILER} external-data -- ${file}
      WORKING_DIRECTORY ${folder} OUTPUT_VARIABLE names COMMAND_ERROR_IS_FATAL ANY)
    # The model chose these, and they go into a build file.
    if(names MATCHES "[][$;:|*?%#\\]")
      message(FATAL_ERROR "${model} has a data file with '${CMAKE_MATCH_0}' in its name; rename it")
    endif()
    string(REGEX MATCHALL "[^\n]+" names "${names}")
    foreach(data IN LISTS names)
      list(APPEND arg_DEPENDS ${folder}/${data})
    endforeach()
  endif()
  foreach(option IN LISTS arg_OPTIONS)
    string(REGEX REPLACE ".*=" "" value "${option}")
    get_filename_component(file "${value}" ABSOLUTE)
    if(EXISTS "${file}" AND NOT IS_DIRECTORY "${file}")
      list(APPEND arg_DEPENDS ${file})
    endif()
  endforeach()
  list(JOIN arg_TARGETS "," targets)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/${name}.rxp)
  add_custom_command(OUTPUT ${package}
    COMMAND ${ROCM_GRAPH_COMPILER} compile ${model} --target ${targets} ${arg_OPTIONS} -o ${package}
    DEPENDS ${ROCM_GRAPH_COMPILER} ${model} ${arg_DEPENDS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling ${arg_MODEL} for ${targets}" VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${package})
endfunction()
