# Compiler settings for every target in the project.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
    -ffp-contract=off            # a fused multiply-add would make plans depend on the CPU
    -fno-math-errno              # lets sqrt be one instruction, and be vectorised
    -fasynchronous-unwind-tables # LuaJIT's errors unwind through our frames
    -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes)

if(BILLHOOK_WERROR)
    add_compile_options(-Werror)
endif()

if(BILLHOOK_SANITIZE)
    # The sanitizers cannot see inside jemalloc.
    add_compile_definitions(BH_SYSTEM_MALLOC)
    add_compile_options(-fsanitize=${BILLHOOK_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -g -UNDEBUG)
    add_link_options(-fsanitize=${BILLHOOK_SANITIZE})
endif()
