# Adds gpu/ to the library, and sets BILLHOOK_HAVE_CUDA.
#
#   gpu/*.c            always; with the toolkit they see its headers, and BH_HAVE_CUDA
#   gpu/cuda/*.{c,cu}  only with the toolkit
#
# The kernels and CUDA's runtime are linked as bundled archives, not as part of billhook_objects, so
# that tests can link the same objects with an emulator. nvcc is called as a tool: as a CMake
# language it would make C++ the link language of every host of the static library.

if(BILLHOOK_CUDA)
    find_package(CUDAToolkit 12.0 QUIET)
endif()
if(BILLHOOK_CUDA AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(BILLHOOK_HAVE_CUDA ON)
else()
    set(BILLHOOK_HAVE_CUDA OFF)
endif()

file(GLOB gpu_sources CONFIGURE_DEPENDS gpu/*.c)
if(NOT BILLHOOK_HAVE_CUDA)
    message(STATUS "Building without CUDA: it is turned off, or no toolkit from 12.0 on was found")
    target_sources(billhook_objects PRIVATE ${gpu_sources})
    return()
endif()
message(STATUS "Building with CUDA ${CUDAToolkit_VERSION}")

file(GLOB cuda_sources CONFIGURE_DEPENDS gpu/cuda/*.c)
list(APPEND gpu_sources ${cuda_sources})
foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
    if(NOT folder IN_LIST CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
        add_source_options(gpu_sources "-isystem${folder}")
    endif()
endforeach()
target_sources(billhook_objects PRIVATE ${gpu_sources})
target_compile_definitions(billhook_objects PUBLIC BH_HAVE_CUDA)

set(BILLHOOK_CUDA_ARCHITECTURES 75 80 86 89 90 CACHE STRING
    "The GPUs to compile for, rising; the last also gets PTX, for newer ones")
set(nvcc_flags -O3 -lineinfo
    --fmad=false # so that a sum is the same on every GPU
    # The launch stubs must need no C++ runtime.
    -Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics,-Wall,-Wextra)
foreach(architecture IN LISTS BILLHOOK_CUDA_ARCHITECTURES)
    list(APPEND nvcc_flags "-gencode=arch=compute_${architecture},code=sm_${architecture}")
endforeach()
list(GET BILLHOOK_CUDA_ARCHITECTURES -1 newest)
list(APPEND nvcc_flags "-gencode=arch=compute_${newest},code=compute_${newest}")
if(BILLHOOK_WERROR)
    list(APPEND nvcc_flags --Werror=all-warnings)
endif()

# Compiles .cu files into objects for a target of the current folder.
function(target_cuda_sources target)
    list(TRANSFORM internal_headers PREPEND -I OUTPUT_VARIABLE includes)
    foreach(source IN LISTS ARGN)
        cmake_path(ABSOLUTE_PATH source)
        cmake_path(GET source FILENAME name)
        set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}_${name}.o")
        add_custom_command(
            OUTPUT "${object}"
            COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" ${nvcc_flags} ${includes}
                    -MD -MF "${object}.d" -c "${source}" -o "${object}"
            DEPENDS "${source}"
            DEPFILE "${object}.d"
            COMMENT "Compiling ${name} for the GPU"
            VERBATIM)
        target_sources(${target} PRIVATE "${object}")
    endforeach()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
endfunction()

file(GLOB kernel_sources CONFIGURE_DEPENDS gpu/cuda/*.cu)
add_library(billhook_kernels STATIC)
target_cuda_sources(billhook_kernels ${kernel_sources})
add_dependencies(billhook_objects billhook_kernels)

get_target_property(cuda_runtime CUDA::cudart_static IMPORTED_LOCATION)
list(APPEND bundled_archives "$<TARGET_FILE:billhook_kernels>" "${cuda_runtime}")
list(APPEND system_libraries rt)
