# A user's project. check_hosts.sh builds it against an installed billhook.
cmake_minimum_required(VERSION 3.22)
project(hosts LANGUAGES C CXX)

find_package(billhook 0.1 REQUIRED)

# CMake would otherwise hide the header's warnings, as a system header's.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 11)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

foreach(library IN ITEMS billhook static)
    foreach(language IN ITEMS c cpp)
        add_executable(${language}_${library} host.${language})
        target_link_libraries(${language}_${library} PRIVATE billhook::${library})
    endforeach()
endforeach()
