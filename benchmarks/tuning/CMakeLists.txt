find_package(CLI11 REQUIRED CONFIG)

add_executable(rx-replay Replay.cpp)
target_link_libraries(rx-replay PRIVATE RxTune CLI11::CLI11 nlohmann_json::nlohmann_json)
