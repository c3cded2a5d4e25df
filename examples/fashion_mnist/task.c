#include "task.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "draw.h"

static bool refuse(const char *reason) {
    fprintf(stderr, "fashion_mnist: %s\n", reason);
    return false;
}

/* Asked once for each item in turn, this picks exactly `wanted` of them, all equally likely. */
static bool picks(uint64_t *random, int64_t wanted, int64_t items_left) {
    return draw_below(random, items_left) < wanted;
}

static bool hold_out(dataset *train, int64_t count, dataset *held_out) {
    if (count >= train->count)
        return refuse("--validate leaves no samples to train on");
    *held_out = (dataset){0, malloc((size_t)count * PIXELS), malloc((size_t)count)};
    if (!held_out->images || !held_out->labels)
        return refuse("out of memory for the validation set");

    const dataset all = *train;
    train->count = 0;
    uint64_t random = 1;
    for (int64_t id = 0; id < all.count; id++) {
        dataset *into = picks(&random, count - held_out->count, all.count - id) ? held_out : train;
        memmove(into->images + into->count * PIXELS, all.images + id * PIXELS, PIXELS);
        into->labels[into->count++] = all.labels[id];
    }
    return true;
}

/* A flipped label names any other class up to the highest that the data has. */
static bool flip_labels(dataset *train, double share) {
    int classes = 0;
    for (int64_t id = 0; id < train->count; id++)
        classes = train->labels[id] < classes ? classes : train->labels[id] + 1;
    if (classes < 2)
        return refuse("--flip needs at least two classes");

    int64_t wanted = llround(share * (double)train->count);
    uint64_t random = 2;
    for (int64_t id = 0; id < train->count; id++)
        if (picks(&random, wanted, train->count - id)) {
            const int64_t shift = 1 + draw_below(&random, classes - 1);
            train->labels[id] = (uint8_t)((train->labels[id] + shift) % classes);
            wanted--;
        }
    return true;
}

bool task_load(task *self, const task_recipe *recipe) {
    *self = (task){.measure = recipe->validate ? "validation accuracy" : "test accuracy"};
    return dataset_load(&self->train, recipe->folder, "train") &&
           (recipe->validate ? hold_out(&self->train, recipe->validate, &self->held_out)
                             : dataset_load(&self->held_out, recipe->folder, "t10k")) &&
           (recipe->flip == 0 || flip_labels(&self->train, recipe->flip));
}

void task_free(task *self) {
    dataset_free(&self->train);
    dataset_free(&self->held_out);
}
