if(NOT BILLHOOK_HAVE_CUDA)
    return()
endif()

add_executable(cuda_regression)
target_cuda_sources(cuda_regression regression.cu)
target_link_libraries(cuda_regression PRIVATE billhook::billhook CUDA::cudart_static m)

if(BILLHOOK_TESTS)
    enable_testing()
    add_test(NAME gpu_example COMMAND cuda_regression)
    set_tests_properties(gpu_example PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
