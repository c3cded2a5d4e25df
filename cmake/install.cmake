# The headers, both libraries, the command, a CMake package and a pkg-config file. Nothing that is
# installed names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)

install(DIRECTORY "${public_headers}/" TYPE INCLUDE FILES_MATCHING PATTERN "*.h")
install(TARGETS billhook_shared billhook_static EXPORT billhook-targets)
install(PROGRAMS "${PROJECT_BINARY_DIR}/billhook" TYPE BIN)
install(FILES LICENSE THIRD_PARTY_NOTICES.md TYPE DOC)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/billhook")
install(EXPORT billhook-targets NAMESPACE billhook:: DESTINATION "${package_folder}")
write_basic_package_version_file(billhook-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/billhook-config.cmake "${PROJECT_BINARY_DIR}/billhook-config-version.cmake"
        DESTINATION "${package_folder}")

file(RELATIVE_PATH pkgconfig_to_include
     "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/billhook.pc.in billhook.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/billhook.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
