add_library(RxRecipes Recipes.cpp)
target_include_directories(RxRecipes SYSTEM PRIVATE ${ONNX_INCLUDE_DIR})
target_compile_definitions(RxRecipes PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(RxRecipes PUBLIC RxSupport PRIVATE RxImport)

target_sources(RxDriver PRIVATE Findings.cpp OptimizeCommand.cpp OptimizeModel.cpp Plugin.cpp)
target_link_libraries(RxDriver PRIVATE RxRecipes)
