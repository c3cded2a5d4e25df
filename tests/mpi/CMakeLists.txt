# Real processes under Open MPI. pytest runs those of the command, in cli/test_mpi.py.

if(NOT TARGET billhook::mpi)
    return()
endif()

add_executable(mpi_host host.c)
target_link_libraries(mpi_host PRIVATE test_support billhook::mpi)

# Only for the linter; check_installed.sh builds it for real.
add_library(mpi_installed_host OBJECT EXCLUDE_FROM_ALL installed/host.c)
target_link_libraries(mpi_installed_host PRIVATE billhook::mpi)

# Further arguments are mpirun's.
function(add_mpi_test case ranks survivors)
    add_test(NAME mpi_${case}_${ranks}
        COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_host.sh"
                ${survivors} ${ARGN} -n ${ranks} $<TARGET_FILE:mpi_host> ${case})
    set_tests_properties(mpi_${case}_${ranks} PROPERTIES
        LABELS mpi
        ENVIRONMENT ASAN_OPTIONS=detect_leaks=0 # Open MPI leaks
        TIMEOUT 600)
endfunction()

set(outlive_a_rank --mca orte_enable_recovery 1 --mca orte_allowed_exit_without_sync 1)
add_mpi_test(exchanges 3 3)
add_mpi_test(late 2 2 ${outlive_a_rank})

add_executable(mpi_mix mix.c)
target_link_libraries(mpi_mix PRIVATE fault_injection billhook::mpi)
add_test(NAME mpi_mix
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_host.sh" 3 -n 3 $<TARGET_FILE:mpi_mix>)
set_tests_properties(mpi_mix PROPERTIES
    LABELS mpi ENVIRONMENT ASAN_OPTIONS=detect_leaks=0 TIMEOUT 600)

if(NOT BILLHOOK_SANITIZE)
    add_mpi_test(exchanges 1 1)
    add_mpi_test(exchanges 4 4)
    add_mpi_test(misuse 1 1)
    add_mpi_test(long_broadcast 2 2 --mca btl_vader_max_send_size 1048576 # few turns on a busy core
                                    --mca btl_vader_segment_size 25165824)
    add_mpi_test(killed 3 2 ${outlive_a_rank})
    add_test(NAME mpi_installed
        COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_installed.sh"
                "${PROJECT_BINARY_DIR}" "${CMAKE_INSTALL_LIBDIR}")
    set_tests_properties(mpi_installed PROPERTIES
        LABELS mpi
        ENVIRONMENT "CC=${CMAKE_C_COMPILER};CMAKE=${CMAKE_COMMAND}"
        TIMEOUT 600)
endif()
