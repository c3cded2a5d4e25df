/* One call of a script, whatever it is asked to decide: its conditions, and what it leaves. */
#ifndef BH_POLICY_CALL_H
#define BH_POLICY_CALL_H

#include "base/random.h"
#include "column/column.h"
#include "column/domain.h"
#include "column/mask.h"
#include "policy/script.h"
#include "store/container.h"

/* ---- State ----------------------------------------------------------------------------------- */

/* What a script keeps between plans, held outside any interpreter. A plan works on a copy, so a
 * script that fails leaves no trace, and a checkpoint or a new script can take the state over. */

/* One of the two is set. A column here is always a stored array. */
typedef struct bh_state_value {
    bh_column *column;
    bh_mask *mask;
} bh_state_value;

/* All zeros is the empty state. */
typedef struct bh_state {
    char *tree; /* the tables, numbers and strings, as lua/ encodes them */
    size_t tree_size;
    bh_state_value *values; /* the tree refers to these by index */
    size_t value_count;
} bh_state;

void bh_state_clear(bh_state *state);

void bh_put_state(bh_writer *writer, const bh_state *state);

/* Clear the state even after a failure. */
void bh_get_state(bh_reader *reader, const bh_domain *domain, bh_state *state);

/* ---- Calls ----------------------------------------------------------------------------------- */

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

/* Checks a config's two limits, and takes those that are not 0. */
bh_status bh_limits_adjust(bh_limits *limits, double time_limit, int64_t memory_limit,
                           bh_error *error);

/* Turns count from 1, which leaves 0 for draws that are fixed for the whole run. */
static inline bh_key bh_script_key(uint64_t seed, int64_t turn) {
    return bh_key_branch(bh_key_branch(seed, (uint64_t)turn), 0);
}

typedef struct bh_script_call {
    const bh_script *script;
    const char *hook; /* the function that it must have; NULL for that of any kind */
    const bh_domain *domain;
    const bh_state *state; /* of which it gets a copy */
    bh_limits limits;
    bh_key lasting_key; /* for draws that are fixed for the whole run */
    bh_key fresh_key;   /* for the others */
    bool early;         /* in the run, when a mistake is worth looking for */
    bool migrating;     /* the state is another script's */
    bh_warning_fn warn; /* or NULL */
    void *user;
    /* NULL, or where the first check leaves lua/runtime as bytecode, for the caller to free.
     * Parsing it would be half the time of a small plan. */
    bh_embedded_file **runtime;
} bh_script_call;

/* What a script leaves beside its answer. */
typedef struct bh_script_output {
    bh_state state;
    char *log; /* a JSON object */
    int line;  /* where to point if the answer proves invalid */
} bh_script_output;

void bh_script_output_clear(bh_script_output *output);

/* Loads the script and checks its parameters, without deciding. Gives the values of all of them as
 * a JSON object, which the caller frees even after a failure. It is defined in lua/, as is the call
 * that each job declares for deciding. */
bh_status bh_script_check(const bh_script_call *call, char **params, bh_error *error);

/* Gives the script's parameters as the host gave them, with the JSON object `changes` on top. A
 * null there goes back to the default. The caller frees them even after a failure. */
bh_status bh_script_change_params(const bh_script_call *call, const char *changes, char **params,
                                  bh_error *error);

#endif
