# Device code runs here as it does in an emulator module. -iquote keeps our math.h from hiding libc's.
function(rx_add_device_test name source)
  rx_add_unit_test(${name} SOURCES ${source})
  target_compile_options(${name} PRIVATE "SHELL:-iquote ${PROJECT_SOURCE_DIR}/codegen/device" -O1
    -march=native -ffp-contract=off -fno-strict-aliasing -fcf-protection=none -Wno-psabi)
endfunction()

rx_add_device_test(MathTest MathTest.cpp)
rx_add_device_test(TeamTest TeamTest.cpp)

foreach(architecture gfx942 gfx950 gfx1100 gfx1201 sm90)
  rx_add_device_test(EmulatorTest-${architecture} EmulatorTest.cpp)
  string(TOUPPER ${architecture} macro)
  target_compile_definitions(EmulatorTest-${architecture} PRIVATE ${macro})
endforeach()
