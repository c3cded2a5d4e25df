# A user's project. check_installed.sh builds it against an installed billhook.
cmake_minimum_required(VERSION 3.22)
project(host LANGUAGES C)

find_package(billhook 0.1 REQUIRED COMPONENTS mpi)
add_executable(host host.c)
target_link_libraries(host PRIVATE billhook::billhook billhook::mpi)
