# A toolchain file: builds for 64-bit ARM with Debian's cross-compiler.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

set(BILLHOOK_CUDA OFF CACHE BOOL "")
set(BILLHOOK_MPI OFF CACHE BOOL "")
