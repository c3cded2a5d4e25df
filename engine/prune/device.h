/* The table through which a pruner records batches. The engine knows no GPU.
 *
 * The host's reports and plan are the originals. A device with memory of its own keeps a copy of
 * the plan's weights and reports of its own, which merge into the host's any number of times. */
#ifndef BH_PRUNE_DEVICE_H
#define BH_PRUNE_DEVICE_H

#include "prune/course.h"
#include "prune/fault.h"

typedef struct bh_token_totals {
    double weighted_sum;
    int64_t unmasked;
} bh_token_totals;

/* One report. All but the contents of its arrays has been checked. Those arrays and the results
 * are in the device's memory. */
typedef struct bh_step {
    const bh_batch *batch;
    bool score_only;
    double *mean;            /* or NULL */
    float *rounded_mean;     /* or NULL */
    const bh_tokens *tokens; /* NULL for a loss a sample */
    bh_token_totals *totals; /* on a GPU, the start of a bh_cuda_totals */
    void *stream;
} bh_step;

typedef struct bh_device {
    const struct bh_device_table *table;
    const bh_course *course;
    bh_reports *reports;
    void *state; /* the table's own */
    int32_t index;
    size_t device_bytes;
    size_t pinned_bytes;
} bh_device;

typedef struct bh_device_table {
    /* Fails unless there is at least one. */
    bh_status (*count)(int32_t *count, bh_error *error);

    /* A device must be closed even if it failed to open, and begin an epoch before other use. */
    bh_status (*open)(bh_device *device, bh_error *error);
    void (*close)(bh_device *device);

    /* Forgets the device's own reports and faults, and takes the weights of the course's plan. */
    bh_status (*begin_epoch)(bh_device *device, bh_error *error);

    /* May return before the work is done. A bad entry is never stored: either the batch is refused,
     * or the entry is left out and the next wait fails. */
    bh_status (*observe)(bh_device *device, const bh_step *step, bh_error *error);
    bh_status (*wait)(bh_device *device, bh_error *error);

    /* After a wait. The first merges the device's reports into the host's. The second, for a run
     * without signals, merges the other way, and gives the device's array of losses. The CPU has
     * nothing to lend. */
    bh_status (*collect)(bh_device *device, bh_error *error);
    bh_status (*lend)(bh_device *device, float **reports, bh_error *error);
} bh_device_table;

extern const bh_device_table bh_cpu_table;

/* The samples that a batch may name; NULL for none. */
static inline const bh_mask *bh_device_planned(const bh_device *device) {
    const bh_course *course = device->course;
    return course->lineup.sequence && !course->schedule.done ? course->lineup.sequence->members
                                                             : NULL;
}

/* Puts a fault into words, with its likely cause, and returns BH_ERROR_ARGUMENT. */
bh_status bh_device_blame(const bh_device *device, bh_fault fault, bh_error *error)
    __attribute__((cold));

#endif
