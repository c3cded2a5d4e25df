/* Polling for something that cannot wake its caller, up to a deadline. */
#ifndef BH_BASE_DEADLINE_H
#define BH_BASE_DEADLINE_H

#include "base/clock.h"
#include "billhook.h"

typedef struct bh_deadline {
    double seconds; /* as given; may be infinite */
    double end;
} bh_deadline;

/* That a host's number of seconds is above 0. */
bh_status bh_deadline_check(double seconds, bh_error *error);

static inline bh_deadline bh_deadline_after(double seconds) {
    return (bh_deadline){seconds, bh_clock() + seconds};
}

/* The pause between two polls of a wait that `began` at that time. A short wait is not held up, and
 * a long one leaves the core to others. Returns false, at once, if the deadline has passed. */
bool bh_deadline_pause(bh_deadline deadline, double began);

/* Fails with BH_ERROR_TRANSPORT, for ranks that did not answer over `medium`. */
bh_status bh_deadline_missed(bh_deadline deadline, const char *medium, bh_error *error);

#endif
