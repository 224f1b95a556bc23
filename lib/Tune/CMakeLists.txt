find_package(Eigen3 REQUIRED CONFIG)
# Linked statically, so that the tools stay single files.
find_library(sqlite_cpp libSQLiteCpp.a REQUIRED)
find_library(sqlite libsqlite3.a REQUIRED)

add_library(RxTune
  Bayes.cpp Database.cpp Formats.cpp Genetic.cpp Search.cpp SearchSpace.cpp Strategy.cpp Supervisor.cpp
  Trial.cpp Ucb.cpp)
target_include_directories(RxTune SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
# Errors then name the key at fault.
target_compile_definitions(RxTune PRIVATE JSON_DIAGNOSTICS=1)
# Makes it an error to use a part of Eigen that is under the LGPL.
target_compile_definitions(RxTune PRIVATE EIGEN_MPL2_ONLY)
# GCC 12's stable_sort calls a function that its own headers deprecate.
target_compile_options(RxTune PRIVATE -Wno-deprecated-declarations)
target_link_libraries(RxTune
  PUBLIC RxSupport
  PRIVATE Eigen3::Eigen LLVMSupport nlohmann_json::nlohmann_json ${sqlite_cpp} ${sqlite})
