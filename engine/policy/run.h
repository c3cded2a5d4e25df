/* The conditions under which a script runs, whatever it is asked to decide. */
#ifndef BH_POLICY_RUN_H
#define BH_POLICY_RUN_H

#include "base/random.h"
#include "column/domain.h"
#include "policy/script.h"

typedef struct bh_limits {
    double seconds;
    size_t bytes; /* the interpreter's memory, and the columns and masks that the script makes */
    const volatile sig_atomic_t *interrupt; /* the host's flag, or NULL */
} bh_limits;

static inline bool bh_interrupted(const bh_limits *limits) {
    return limits->interrupt && __atomic_load_n(limits->interrupt, __ATOMIC_RELAXED);
}

/* Far more than any sensible policy needs, yet an endless loop is over in seconds on small data. */
static inline bh_limits bh_default_limits(size_t samples) {
    return (bh_limits){.seconds = 10 + 2e-6 * (double)samples,
                       .bytes = (256U << 20) + 256 * samples};
}

typedef struct bh_run {
    const bh_script *script;
    const bh_domain *domain;
    bh_limits limits;
    bh_key lasting_key; /* for draws that are fixed for the whole run */
    bh_key fresh_key;   /* for the others */
    bh_warning_fn warn; /* or NULL */
    void *user;
} bh_run;

#endif
