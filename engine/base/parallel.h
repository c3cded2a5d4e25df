/* Fork-join over numbered tasks. The threads end with the call, because hosts fork. */
#ifndef BH_BASE_PARALLEL_H
#define BH_BASE_PARALLEL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* `worker` is below the thread count, and no two tasks run on one worker at once. Which worker
 * gets which task is up to chance, so results must not depend on it. */
typedef void (*bh_task_fn)(void *job, size_t task, int worker);

/* Runs every task once. If threads cannot be started, the caller's does the work. */
void bh_parallel(int threads, size_t tasks, bh_task_fn run, void *job);

/* Starts a thread that takes none of the host's signals. */
bool bh_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
