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
if(SKBUILD)
    include(cmake/wheel.cmake)
else()
    include(cmake/install.cmake)
    add_subdirectory(mpi)
endif()

add_subdirectory(cli)
if(BILLHOOK_EXAMPLES)
    add_subdirectory(examples)
endif()
if(BILLHOOK_BENCH)
    add_subdirectory(bench)
endif()
if(BILLHOOK_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
