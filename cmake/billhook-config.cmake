# find_package(billhook) defines billhook::billhook (shared) and billhook::static.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/billhook-targets.cmake")
