cmake_minimum_required(VERSION 3.22)
project(billhook
    VERSION 0.1.0
    DESCRIPTION "Train a model on less data for the same accuracy"
    LANGUAGES C)

option(BILLHOOK_TESTS "Build the tests (needs cmocka)" OFF)
option(BILLHOOK_EXAMPLES "Build the examples (needs OpenBLAS and zlib)" OFF)
option(BILLHOOK_BENCH "Build the benchmarks" OFF)
option(BILLHOOK_CUDA "Use the CUDA Toolkit, if it is found" ON)
option(BILLHOOK_WERROR "Treat compiler warnings as errors" OFF)
set(BILLHOOK_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(cmake/flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/install.cmake)

if(EXISTS "${PROJECT_SOURCE_DIR}/cli/CMakeLists.txt")
    add_subdirectory(cli)
endif()
if(BILLHOOK_EXAMPLES AND EXISTS "${PROJECT_SOURCE_DIR}/examples/CMakeLists.txt")
    add_subdirectory(examples)
endif()
if(BILLHOOK_BENCH AND EXISTS "${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt")
    add_subdirectory(bench)
endif()
if(BILLHOOK_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
