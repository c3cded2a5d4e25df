/* Where a pruner takes reports, and how a GPU keeps in step with the run. */
#ifndef BH_PRUNE_PLACEMENT_H
#define BH_PRUNE_PLACEMENT_H

#include "prune/device.h"
#include "store/events.h"
#include "sync/team.h"

typedef struct bh_placement {
    bh_device host;
    bh_device device; /* a GPU, or the host once more */
    bh_error behind;  /* why the device could not begin the current epoch, if it could not */
    float *lent;      /* its reports, when they are the ones to all-reduce; otherwise NULL */
    float *largest;   /* with signals, room for the largest losses of all ranks during a merge */
} bh_placement;

void bh_placement_init(bh_placement *placement, const bh_course *course, bh_reports *reports);
void bh_placement_close(bh_placement *placement);

bh_status bh_placement_attach(bh_placement *placement, const bh_device_table *table, int32_t index,
                              bh_error *error);
void bh_placement_detach(bh_placement *placement, bh_events *events);

/* Fails unless a GPU is attached and can take a report. */
bh_status bh_placement_require_gpu(const bh_placement *placement, bh_error *error);

/* Follows a plan or a load, which has happened and so cannot fail. If the device does, that is a
 * warning, it takes no reports, and each wait tries again. */
void bh_placement_begin_epoch(bh_placement *placement, bh_events *events);

bh_status bh_placement_wait(bh_placement *placement, bh_error *error);

/* Waits, and brings all of this rank's reports to the host. */
bh_status bh_placement_collect(bh_placement *placement, bh_error *error);

/* The two halves of an all-reduce, each of which the ranks must vote on. The first is local: it
 * waits, and brings this rank's reports to where the transport works best. The second is
 * collective, and leaves every rank's on the host. */
bh_status bh_placement_prepare_merge(bh_placement *placement, const bh_team *team, bh_error *error);
bh_status bh_placement_merge(bh_placement *placement, bh_team *team, bh_error *error);

#endif
