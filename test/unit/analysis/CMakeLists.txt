rx_add_unit_test(AnalysisTest MLIR SOURCES IndexSimplifierTest.cpp RelayoutTest.cpp LIBRARIES RxAnalysis)
