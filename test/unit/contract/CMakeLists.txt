rx_add_unit_test(ContractTest MLIR SOURCES StaircaseTest.cpp LIBRARIES RxPasses)
