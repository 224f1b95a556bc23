rx_add_unit_test(LawsKeepValuesTest MLIR SOURCES LawsKeepValuesTest.cpp
                 LIBRARIES RxAlgebra RxReference MLIRParser)
target_compile_definitions(LawsKeepValuesTest PRIVATE
                           RX_ALGEBRA_TESTS="${PROJECT_SOURCE_DIR}/test/algebra")
