# The NCCL transport, on the targets that gpu/ sets up.

if(NOT TARGET on_emulated)
    return()
endif()

function(add_nccl_test name label source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

add_nccl_test(gpu_nccl_ranks gpu-nccl ranks.c on_gpu)
add_dependencies(gpu_programs gpu_nccl_ranks)
target_compile_definitions(gpu_nccl_ranks PRIVATE ON_GPU)
add_test(NAME gpu_nccl_one_rank COMMAND gpu_nccl_ranks --one-rank)
set_tests_properties(gpu_nccl_one_rank PROPERTIES
    LABELS gpu-nccl-one-rank SKIP_RETURN_CODE 77 TIMEOUT 600)
set_tests_properties(gpu_nccl_ranks gpu_nccl_one_rank PROPERTIES
    ENVIRONMENT "NCCL_SOCKET_IFNAME=lo;NCCL_IB_DISABLE=1")

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(NCCL_LIBRARY libnccl.so.2
    HINTS "${NCCL_INCLUDE_DIR}/../lib" "${CUDAToolkit_LIBRARY_DIR}")
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
    message(STATUS "Skipping the tests of NCCL that need its header and library")
    add_test(NAME nccl_tests COMMAND "${CMAKE_COMMAND}" -E echo "skipped: NCCL was not found")
    set_tests_properties(nccl_tests PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
    return()
endif()

add_library(nccl_header INTERFACE)
target_include_directories(nccl_header SYSTEM INTERFACE
    "${NCCL_INCLUDE_DIR}" ${CUDAToolkit_INCLUDE_DIRS})

add_nccl_test(nccl_test_library nccl test_library.c on_gpu nccl_header)
target_compile_definitions(nccl_test_library PRIVATE REAL_NCCL="${NCCL_LIBRARY}")

# A program that links this has loaded it, so billhook takes it for NCCL. The old kind of search
# path keeps LD_LIBRARY_PATH from putting the real one in its place.
add_library(nccl_stand_in SHARED stand_in.c)
target_include_directories(nccl_stand_in PRIVATE ..)
target_link_libraries(nccl_stand_in PUBLIC nccl_header PRIVATE Threads::Threads m)
target_link_options(nccl_stand_in INTERFACE LINKER:--disable-new-dtags)
set_target_properties(nccl_stand_in PROPERTIES
    OUTPUT_NAME nccl
    SOVERSION 2
    C_VISIBILITY_PRESET default)

add_nccl_test(emulated_nccl_ranks emulated ranks.c on_emulated nccl_stand_in)
add_nccl_test(emulated_nccl_test_failures emulated test_failures.c on_emulated nccl_stand_in)
