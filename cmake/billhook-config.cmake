# find_package(billhook) defines billhook::billhook (shared) and billhook::static.
# With COMPONENTS mpi it also finds MPI, and defines billhook::mpi.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/billhook-targets.cmake")

set(billhook_mpi_FOUND FALSE)
if("mpi" IN_LIST billhook_FIND_COMPONENTS
   AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/billhook-mpi-targets.cmake")
    find_package(MPI QUIET COMPONENTS C)
    if(MPI_C_FOUND)
        include("${CMAKE_CURRENT_LIST_DIR}/billhook-mpi-targets.cmake")
        set(billhook_mpi_FOUND TRUE)
    endif()
endif()
if(billhook_FIND_REQUIRED_mpi AND NOT billhook_mpi_FOUND)
    set(billhook_FOUND FALSE)
    set(billhook_NOT_FOUND_MESSAGE "billhook was built without MPI, or no MPI for C was found")
endif()
