find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas openblas-pthread REQUIRED)
find_library(OPENBLAS_LIBRARY openblas REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS fashion_mnist/*.c)
add_executable(fashion_mnist ${sources})
target_include_directories(fashion_mnist SYSTEM PRIVATE "${OPENBLAS_INCLUDE_DIR}")
target_link_libraries(fashion_mnist PRIVATE billhook::billhook "${OPENBLAS_LIBRARY}" ZLIB::ZLIB m)
if(TARGET billhook::mpi)
    target_link_libraries(fashion_mnist PRIVATE billhook::mpi)
    target_compile_definitions(fashion_mnist PRIVATE HAVE_MPI)
    set(mpi_case under_mpirun)
endif()

if(BILLHOOK_TESTS)
    enable_testing()
    foreach(case IN ITEMS trains user_policy refuses variants reloads ${mpi_case})
        add_test(NAME example_${case}
                 COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tests/check_fashion_mnist.sh"
                         $<TARGET_FILE:fashion_mnist> ${case})
        set_tests_properties(example_${case} PROPERTIES LABELS example TIMEOUT 600)
    endforeach()
endif()

add_subdirectory(cuda)
