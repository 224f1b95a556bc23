# The parts that need LLVM's libraries at most, and none of the compiler.
llvm_map_components_to_libnames(driver_llvm binaryformat object support targetparser)
add_library(RxDriverSupport
  BucketPolicy.cpp Cache.cpp Compare.cpp InspectCommand.cpp KernelResources.cpp Nvrtc.cpp
  OutputNames.cpp Progress.cpp RandomInputs.cpp Report.cpp Timing.cpp Toolchain.cpp TrialSizes.cpp
  package/Launcher.cpp)
target_include_directories(RxDriverSupport SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(RxDriverSupport
  PUBLIC RxRuntime PRIVATE RxEmulatorAbi nlohmann_json::nlohmann_json ${driver_llvm})

set(launcher_files Makefile main.cc model.cc model.h plan.h support.h)
list(TRANSFORM launcher_files PREPEND launcher/ OUTPUT_VARIABLE launcher_paths)
set(embedded ${PROJECT_BINARY_DIR}/include/rx/LauncherFiles.inc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR}/launcher "-DFILES=${launcher_files}"
          -DOUTPUT=${embedded} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake
  DEPENDS ${launcher_paths} VERBATIM)
target_sources(RxDriverSupport PRIVATE ${embedded})
set_source_files_properties(package/Launcher.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/include)

add_library(RxDriver
  BackendTests.cpp BenchCommand.cpp Buckets.cpp CompileCommand.cpp Compiler.cpp Machine.cpp
  MachineCommands.cpp Overwrite.cpp Python.cpp RunCommand.cpp VerifyCommand.cpp Workspace.cpp
  package/DimensionTable.cpp package/KernelSet.cpp package/PackageBuilder.cpp
  package/PlanBuilder.cpp package/ProgramPlanner.cpp
  sampled/BlockRunner.cpp sampled/BoundarySearch.cpp sampled/SampleBlocks.cpp
  sampled/SyntheticInput.cpp
  override/KernelsCommand.cpp override/Override.cpp override/Proposal.cpp override/Screening.cpp
  override/Stage.cpp override/TryCommand.cpp
  tune/Book.cpp tune/DatabaseCommands.cpp tune/KernelTrials.cpp tune/LoweringTrials.cpp
  tune/Rig.cpp tune/Sites.cpp tune/StaticTrials.cpp tune/TuneCommand.cpp tune/Tuner.cpp)
set_source_files_properties(tune/Book.cpp PROPERTIES
  COMPILE_DEFINITIONS RX_VERSION="${PROJECT_VERSION}")
target_link_libraries(RxDriver
  PUBLIC RxDriverSupport RxTune
  PRIVATE RxAnalysis RxEmit RxEmulatorAbi RxImport RxPasses RxReference MLIRDialectUtils
          MLIRParser MLIRPass nlohmann_json::nlohmann_json)
rx_use_mlir(RxDriver)
