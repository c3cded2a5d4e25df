# billhook's side of run.py.

add_executable(bench_measure measure.c)
target_link_libraries(bench_measure PRIVATE billhook::billhook)
