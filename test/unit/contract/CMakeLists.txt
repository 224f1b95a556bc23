rx_add_unit_test(ContractTest SOURCES StaircaseTest.cpp LIBRARIES RxPasses)
