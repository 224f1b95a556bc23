find_package(tl-expected REQUIRED CONFIG GLOBAL)

add_library(RxSupport Bytes.cpp Files.cpp HostTensor.cpp JsonLimits.cpp NarrowFormat.cpp Npy.cpp
  Process.cpp SharedLibrary.cpp Target.cpp)
target_link_libraries(RxSupport PUBLIC tl::expected PRIVATE ${CMAKE_DL_LIBS})
# Every weight passes through the hash, so even a debug build optimises it.
set_source_files_properties(Bytes.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(RxSupport PRIVATE Precompiled.h)
