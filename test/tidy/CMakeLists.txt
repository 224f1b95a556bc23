# Clang's symbols come from clang-tidy, which loads it.
add_library(TidyScope MODULE TidyScope.cpp)
target_include_directories(TidyScope SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
set_target_properties(TidyScope PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
