# lit reads this file first, so `lit build/test/<area>` finds the tests in the source tree.
file(CONFIGURE OUTPUT lit.site.cfg.py CONTENT [[
config.tools_dir = "@CMAKE_RUNTIME_OUTPUT_DIRECTORY@"
config.llvm_tools_dir = "@LLVM_TOOLS_BINARY_DIR@"
config.test_exec_root = "@CMAKE_CURRENT_BINARY_DIR@"
lit_config.load_config(config, "@CMAKE_CURRENT_SOURCE_DIR@/lit.cfg.py")
]] @ONLY)

add_subdirectory(unit)
add_subdirectory(import)
add_subdirectory(tidy)
add_subdirectory(libfuzzer)
