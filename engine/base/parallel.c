#include "base/parallel.h"

#include <signal.h>
#include <stdatomic.h>

#include "billhook.h"

typedef struct queue {
    bh_task_fn run;
    void *job;
    size_t tasks;
    atomic_size_t next_task;
    atomic_int next_worker;
} queue;

static void *drain(void *argument) {
    queue *work = argument;
    const int worker = atomic_fetch_add(&work->next_worker, 1);
    for (size_t task; (task = atomic_fetch_add(&work->next_task, 1)) < work->tasks;)
        work->run(work->job, task, worker);
    return NULL;
}

bool bh_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void bh_parallel(int threads, size_t tasks, bh_task_fn run, void *job) {
    queue work = {.run = run, .job = job, .tasks = tasks};
    pthread_t others[BH_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < (size_t)threads && started + 1 < tasks &&
           bh_thread_start(&others[started], drain, &work))
        started++;
    drain(&work);
    while (started > 0)
        pthread_join(others[--started], NULL);
}
