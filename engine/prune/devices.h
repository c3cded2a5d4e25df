/* Where a pruner takes reports, and how a GPU keeps in step with the run. */
#ifndef BH_PRUNE_DEVICES_H
#define BH_PRUNE_DEVICES_H

#include "prune/epoch_state.h"
#include "prune/fault.h"
#include "store/events.h"
#include "sync/ranks.h"

/* ---- One device ------------------------------------------------------------------------------ */

/* The table through which a pruner records batches. The engine knows no GPU.
 *
 * The host's reports and plan are the originals. A device with memory of its own keeps a copy of
 * the plan's weights and reports of its own, which merge into the host's any number of times. */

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
    const bh_epoch_state *epoch_state;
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

    /* Forgets the device's own reports and faults, and takes the weights of the current plan. */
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
    const bh_epoch_state *epoch_state = device->epoch_state;
    return epoch_state->sealed.sequence && !epoch_state->schedule.done
               ? epoch_state->sealed.sequence->members
               : NULL;
}

/* Puts a fault into words, with its likely cause, and returns BH_ERROR_ARGUMENT. */
bh_status bh_device_blame(const bh_device *device, bh_fault fault, bh_error *error)
    __attribute__((cold));

/* ---- The host and the GPU together ----------------------------------------------------------- */

typedef struct bh_devices {
    bh_device host;
    bh_device device; /* a GPU, or the host once more */
    bh_error behind;  /* why the device could not begin the current epoch, if it could not */
    float *lent;      /* its reports, when they are the ones to all-reduce; otherwise NULL */
    float *largest;   /* with signals, room for the largest losses of all ranks during a merge */
} bh_devices;

void bh_devices_init(bh_devices *devices, const bh_epoch_state *epoch_state, bh_reports *reports);
void bh_devices_close(bh_devices *devices);

bh_status bh_devices_attach(bh_devices *devices, const bh_device_table *table, int32_t index,
                            bh_error *error);
void bh_devices_detach(bh_devices *devices, bh_events *events);

/* Fails unless a GPU is attached and can take a report. */
bh_status bh_devices_require_gpu(const bh_devices *devices, bh_error *error);

/* Follows a plan or a load, which has happened and so cannot fail. If the device does, that is a
 * warning, it takes no reports, and each wait tries again. */
void bh_devices_begin_epoch(bh_devices *devices, bh_events *events);

bh_status bh_devices_wait(bh_devices *devices, bh_error *error);

/* Waits, and brings all of this rank's reports to the host. */
bh_status bh_devices_collect(bh_devices *devices, bh_error *error);

/* The two halves of an all-reduce, each of which the ranks must vote on. The first is local: it
 * waits, and brings this rank's reports to where the transport works best. The second is
 * collective, and leaves every rank's on the host. */
bh_status bh_devices_prepare_merge(bh_devices *devices, const bh_ranks *ranks, bh_error *error);
bh_status bh_devices_merge(bh_devices *devices, bh_ranks *ranks, bh_error *error);

#endif
