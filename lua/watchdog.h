/* A thread that calls a function every 10 ms until it is stopped. */
#ifndef BH_LUA_WATCHDOG_H
#define BH_LUA_WATCHDOG_H

#include <pthread.h>
#include <stdbool.h>

typedef struct bh_watchdog {
    void (*tick)(void *user);
    void *user;

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopping;
} bh_watchdog;

/* Set the first two fields, then start it. Returns false if no thread could be had. */
bool bh_watchdog_start(bh_watchdog *watchdog);

/* Ends the thread. No tick is running or will run once this returns. */
void bh_watchdog_stop(bh_watchdog *watchdog);

#endif
