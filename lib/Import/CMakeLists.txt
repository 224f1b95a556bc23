# The tools must run where protobuf is not installed. ONNX's package asks for protobuf's own CMake
# package, which Debian does not ship, so the archives are named directly.
set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf REQUIRED MODULE)
find_package(ZLIB REQUIRED)
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)
find_library(ONNX_LIBRARY libonnx.a REQUIRED)
find_library(ONNX_PROTO_LIBRARY libonnx_proto.a REQUIRED)

add_library(RxImport
  Arithmetic.cpp
  Constants.cpp
  Draws.cpp
  ExternalFiles.cpp
  GraphImporter.cpp
  HostTypes.cpp
  ImportOnnx.cpp
  Inputs.cpp
  NarrowTypes.cpp
  Node.cpp
  NodeCount.cpp
  Operators.cpp
  Outputs.cpp
  Protos.cpp
  Rounding.cpp
  Schemas.cpp
  control/Iterate.cpp
  control/Outline.cpp
  control/Repeat.cpp
  control/Rooms.cpp
  operators/Activation.cpp
  operators/Attention.cpp
  operators/Cast.cpp
  operators/Contraction.cpp
  operators/Control.cpp
  operators/Convolution.cpp
  operators/Determinant.cpp
  operators/Elementwise.cpp
  operators/FusedAttention.cpp
  operators/Generator.cpp
  operators/Indexing.cpp
  operators/Interpolation.cpp
  operators/Layout.cpp
  operators/LinearAttention.cpp
  operators/Normalization.cpp
  operators/Pool.cpp
  operators/Quantization.cpp
  operators/QuantizedLayers.cpp
  operators/QuantizedProducts.cpp
  operators/Random.cpp
  operators/Recurrent.cpp
  operators/Reduction.cpp
  operators/Region.cpp
  operators/Resize.cpp
  operators/Rotary.cpp
  operators/Sampling.cpp
  operators/Selection.cpp
  operators/Sequence.cpp
  operators/Signal.cpp
  operators/Suppression.cpp
  operators/Window.cpp
  sizes/Arrange.cpp
  sizes/Caches.cpp
  sizes/CarrySizes.cpp
  sizes/Digits.cpp
  sizes/Formulas.cpp
  sizes/HostArithmetic.cpp
  sizes/HostSizes.cpp
  sizes/IndexRules.cpp
  sizes/IntegerFacts.cpp
  sizes/ParseFormula.cpp
  sizes/ResizeRule.cpp
  sizes/ShapeRules.cpp
  sizes/SizedOperators.cpp
  sizes/SliceRules.cpp
  sizes/TrueSizes.cpp
  sizes/ValueRules.cpp)
target_include_directories(RxImport PRIVATE .)
target_include_directories(RxImport SYSTEM PRIVATE ${ONNX_INCLUDE_DIR})
target_compile_definitions(RxImport PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(RxImport PUBLIC RxIR RxSupport
  PRIVATE RxAnalysis RxReference ${ONNX_LIBRARY} ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf
          ZLIB::ZLIB)
rx_use_mlir(RxImport)
