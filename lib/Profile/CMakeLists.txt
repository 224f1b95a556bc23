find_library(zlib libz.a REQUIRED)

# Knows nothing of MLIR or LLVM.
add_library(RxProfile
  Advice.cpp Analysis.cpp Gate.cpp InputFile.cpp JsonStream.cpp KinetoTrace.cpp ReadTrace.cpp
  RocprofCsv.cpp RocprofDatabase.cpp RocprofJson.cpp Runs.cpp Timeline.cpp Work.cpp)
target_link_libraries(RxProfile
  PUBLIC RxSupport PRIVATE nlohmann_json::nlohmann_json ${sqlite_cpp} ${sqlite} ${zlib})
