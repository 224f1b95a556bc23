rx_add_unit_test(TuneTest SOURCES DatabaseTest.cpp StrategyTest.cpp LIBRARIES RxTune)
