# billhook's side of planning.py.

add_executable(bench_measure measure.c)
target_link_libraries(bench_measure PRIVATE billhook::billhook)

add_executable(bench_save save.c)
target_link_libraries(bench_save PRIVATE billhook_internal)

add_executable(bench_loop loop.c)
target_link_libraries(bench_loop PRIVATE billhook::billhook m)

add_executable(bench_vast vast.c)
target_link_libraries(bench_vast PRIVATE billhook_internal)

add_subdirectory(gpu)

# An epoch's exchange, under mpirun: see docs/results.md.
if(TARGET billhook::mpi)
    add_executable(bench_exchange exchange.c)
    target_link_libraries(bench_exchange PRIVATE billhook::billhook billhook::mpi m)
endif()
