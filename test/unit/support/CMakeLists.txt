rx_add_unit_test(SupportTest SOURCES SupportTest.cpp LIBRARIES RxSupport)
