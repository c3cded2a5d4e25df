/* What a run trains on, and what it is judged on. */
#ifndef EXAMPLE_TASK_H
#define EXAMPLE_TASK_H

#include "dataset.h"

typedef struct task_recipe {
    const char *folder;
    int64_t validate; /* judge on this many training samples, and leave the test set unread */
    double flip;      /* give this share of the samples that are trained on a wrong label */
} task_recipe;

typedef struct task {
    dataset train;
    dataset held_out;
    const char *measure; /* "test accuracy" or "validation accuracy" */
} task;

/* Which samples are held out or flipped is random, but the same in every run.
 * On failure says why. Free the task either way. */
bool task_load(task *self, const task_recipe *recipe);
void task_free(task *self);

#endif
