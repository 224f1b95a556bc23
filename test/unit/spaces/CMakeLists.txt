rx_add_unit_test(SpacesTest MLIR
  SOURCES Model.cpp PlantedFaultsTest.cpp SitesTest.cpp SpacesTest.cpp SweepTest.cpp Variants.cpp
  LIBRARIES RxDriver RxEmit RxEmulatorAbi RxImport RxPasses RxReference)
target_include_directories(SpacesTest PRIVATE ${PROJECT_SOURCE_DIR}/lib/Driver)
target_include_directories(SpacesTest SYSTEM PRIVATE ${ONNX_INCLUDE_DIR})
target_compile_definitions(SpacesTest
  PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx RX_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/Inputs"
          RX_SKELETONS="${PROJECT_SOURCE_DIR}/codegen/device/skeletons")
