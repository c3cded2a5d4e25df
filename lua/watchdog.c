#include "lua/watchdog.h"

#include <errno.h>
#include <time.h>

#include "base/clock.h"
#include "base/parallel.h"

#define TICK_SECONDS 0.01

static struct timespec next_tick(void) {
    const double time = bh_clock() + TICK_SECONDS;
    const time_t whole = (time_t)time;
    return (struct timespec){whole, (long)((time - (double)whole) * 1e9)};
}

static void *watch(void *argument) {
    bh_watchdog *watchdog = argument;
    struct timespec deadline = next_tick();
    pthread_mutex_lock(&watchdog->lock);
    while (!watchdog->stopping)
        if (pthread_cond_timedwait(&watchdog->wake, &watchdog->lock, &deadline) == ETIMEDOUT) {
            watchdog->tick(watchdog->user);
            deadline = next_tick();
        }
    pthread_mutex_unlock(&watchdog->lock);
    return NULL;
}

static void dismantle(bh_watchdog *watchdog) {
    pthread_cond_destroy(&watchdog->wake);
    pthread_mutex_destroy(&watchdog->lock);
}

bool bh_watchdog_start(bh_watchdog *watchdog) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&watchdog->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&watchdog->lock, NULL);
    watchdog->stopping = false;
    if (bh_thread_start(&watchdog->thread, watch, watchdog))
        return true;
    dismantle(watchdog);
    return false;
}

void bh_watchdog_stop(bh_watchdog *watchdog) {
    pthread_mutex_lock(&watchdog->lock);
    watchdog->stopping = true;
    pthread_cond_signal(&watchdog->wake);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, NULL);
    dismantle(watchdog);
}
