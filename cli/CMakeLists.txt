# The command sees the public header alone. It links statically, so that it can be copied anywhere.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(billhook_cli ${sources})
target_include_directories(billhook_cli PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(billhook_cli PRIVATE billhook::static m)
set_target_properties(billhook_cli PROPERTIES
    OUTPUT_NAME billhook
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
