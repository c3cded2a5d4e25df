if(BILLHOOK_HAVE_CUDA)
    add_executable(measure_gpu measure.c)
    target_link_libraries(measure_gpu PRIVATE billhook::billhook CUDA::cudart_static)
endif()
