# With RX_LIBFUZZER, which `./dev fuzz` sets, these are fuzzers. Otherwise they only replay files.
option(RX_LIBFUZZER "Links the fuzzing harnesses with libFuzzer" OFF)
if(RX_LIBFUZZER)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/lib/Profile/JsonStream.cpp
    TARGET_DIRECTORY RxProfile
    PROPERTIES COMPILE_OPTIONS -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/ignorelist.txt)
endif()

function(rx_add_fuzzer name harness mutator)
  add_executable(fuzz-${name} ${harness} ${mutator})
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
  target_include_directories(fuzz-${name} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  if(RX_LIBFUZZER)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz-${name} PRIVATE FuzzReplay)
  endif()
endfunction()

add_library(FuzzReplay OBJECT Replay.cpp)
target_link_libraries(FuzzReplay PUBLIC RxSupport)
add_library(TextMutator OBJECT TextMutator.cpp)
# What a mutator does is no coverage.
target_compile_options(TextMutator PRIVATE -fno-sanitize=all)

rx_add_fuzzer(npy FuzzNpy.cpp $<TARGET_OBJECTS:TextMutator> RxSupport)
rx_add_fuzzer(gate FuzzGate.cpp $<TARGET_OBJECTS:TextMutator> RxDriverSupport)
rx_add_fuzzer(trace FuzzTrace.cpp $<TARGET_OBJECTS:TextMutator> RxDriverSupport)
rx_add_fuzzer(package FuzzPackage.cpp $<TARGET_OBJECTS:TextMutator> RxDriverSupport)
rx_add_fuzzer(tuning FuzzTuning.cpp $<TARGET_OBJECTS:TextMutator> RxTune)

add_library(ModelMutator OBJECT ModelMutator.cpp)
target_compile_options(ModelMutator PRIVATE -fno-sanitize=all)
target_link_libraries(ModelMutator PRIVATE RxSupport)
rx_add_fuzzer(onnx FuzzOnnx.cpp $<TARGET_OBJECTS:ModelMutator> RxImport)
foreach(target fuzz-onnx ModelMutator)
  target_include_directories(${target} SYSTEM PRIVATE ${ONNX_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
endforeach()
rx_use_mlir(fuzz-onnx)
