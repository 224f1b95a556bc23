rx_add_unit_test(ReferenceTest MLIR SOURCES ReferenceTest.cpp LIBRARIES RxReference MLIRParser)
