# billhook's side of run.py.

add_executable(bench_measure measure.c)
target_link_libraries(bench_measure PRIVATE billhook::billhook)

# Ways to shuffle, compared by hand: see docs/performance.md.
add_executable(bench_order order.c)
target_link_libraries(bench_order PRIVATE billhook_internal)

add_subdirectory(gpu)
