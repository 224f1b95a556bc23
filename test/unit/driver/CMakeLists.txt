rx_add_unit_test(DriverTest SOURCES DriverTest.cpp LIBRARIES RxDriverSupport)
target_include_directories(DriverTest PRIVATE ${PROJECT_SOURCE_DIR}/lib/Driver)
