# billhook::mpi: the MPI transport, if there is an MPI. Nothing else of billhook links against it.

option(BILLHOOK_MPI "Build the MPI transport, if MPI is found" ON)
if(BILLHOOK_MPI)
    find_package(MPI 3.0 QUIET COMPONENTS C)
endif()
if(NOT BILLHOOK_MPI OR NOT MPI_C_FOUND)
    message(STATUS "Building without MPI: it is turned off, or none was found")
    return()
endif()

set(engine "${PROJECT_SOURCE_DIR}/engine")
add_library(billhook_mpi SHARED transport.c
    "${engine}/sync/staging.c" "${engine}/base/error.c")
add_library(billhook::mpi ALIAS billhook_mpi)
target_include_directories(billhook_mpi PRIVATE "${engine}" PUBLIC
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${public_headers}>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(billhook_mpi PUBLIC MPI::MPI_C)
# MPI's C++ bindings are in a library that is not linked.
set(no_cxx_bindings OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_definitions(billhook_mpi INTERFACE ${no_cxx_bindings})
set_target_properties(billhook_mpi PROPERTIES
    EXPORT_NAME mpi
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" # where the command looks first
    INSTALL_RPATH_USE_LINK_PATH ON)                  # a cluster's MPI is seldom a system library
# Hosts call MPI too, and CMake shows an imported target only to the folder that found it.
set_target_properties(MPI::MPI_C PROPERTIES IMPORTED_GLOBAL ON)

install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS billhook_mpi EXPORT billhook-mpi-targets)
install(EXPORT billhook-mpi-targets NAMESPACE billhook:: DESTINATION "${package_folder}")

list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_cflags)
list(TRANSFORM no_cxx_bindings PREPEND -D)
string(JOIN " " mpi_cflags ${mpi_cflags} ${no_cxx_bindings})
string(JOIN " " mpi_libs ${MPI_C_LINK_FLAGS} ${MPI_C_LIBRARIES})
configure_file(billhook-mpi.pc.in billhook-mpi.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/billhook-mpi.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
