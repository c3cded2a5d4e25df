#include "base/deadline.h"

#include "base/error.h"

/* MPI only moves data while it is polled. With 0.2 ms here, 40 MB between ranks on two busy cores
 * took three to eight times as long. */
#define BUSY_SECONDS 0.02
#define PAUSE_SHARE 0.03 /* of the time waited so far */
#define LONGEST_PAUSE_SECONDS 2e-3

bh_status bh_deadline_check(double seconds, bh_error *error) {
    if (seconds > 0)
        return BH_OK;
    return BH_FAIL(error, BH_ERROR_ARGUMENT, "the seconds to wait must be above 0, not %g",
                   seconds);
}

bool bh_deadline_pause(bh_deadline deadline, double began) {
    const double now = bh_clock();
    if (now >= deadline.end)
        return false;
    if (now - began > BUSY_SECONDS) {
        const double share = (now - began) * PAUSE_SHARE;
        const double pause = share < LONGEST_PAUSE_SECONDS ? share : LONGEST_PAUSE_SECONDS;
        nanosleep(&(struct timespec){.tv_nsec = (long)(pause * 1e9)}, NULL);
    }
    return true;
}

bh_status bh_deadline_missed(bh_deadline deadline, const char *medium, bh_error *error) {
    return BH_FAIL(error, BH_ERROR_TRANSPORT,
                   "no answer over %s within %g s: a rank is dead, stuck, or has skipped a "
                   "collective call",
                   medium, deadline.seconds);
}
