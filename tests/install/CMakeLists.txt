# The library as a user receives it.

add_test(NAME install_hosts
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_hosts.sh"
            "${PROJECT_BINARY_DIR}" "${CMAKE_INSTALL_LIBDIR}")
add_test(NAME install_symbols
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.sh"
            "${public_headers}" $<TARGET_FILE:billhook_shared> $<TARGET_FILE:billhook_static>)
set_tests_properties(install_hosts install_symbols PROPERTIES
    LABELS install
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CMAKE=${CMAKE_COMMAND}"
    TIMEOUT 600)
