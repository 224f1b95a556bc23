target_sources(RxDriverSupport PRIVATE
  AnalysisJson.cpp AnalysisPage.cpp AnalysisText.cpp GateCommand.cpp Process.cpp)
target_link_libraries(RxDriverSupport PUBLIC RxProfile)

target_sources(RxDriver PRIVATE AnalyzeCommand.cpp PackageProfile.cpp)
