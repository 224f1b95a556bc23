cmake_minimum_required(VERSION 3.20)
project(RunModel C)

set(MODEL ${PROJECT_SOURCE_DIR}/../classifier/model.onnx CACHE FILEPATH "The model to compile")

find_package(RocmGraph 0.1 REQUIRED)
rocm_graph_add_model(model MODEL ${MODEL} TARGETS gfx942 gfx1100)
add_executable(run run.c)
target_link_libraries(run PRIVATE RocmGraph::Runtime)
