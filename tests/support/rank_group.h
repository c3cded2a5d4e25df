/* The ranks of one run, as rigs on a wire.
 *
 *     rank_group *all = rank_group_open(4, .policy = "infobatch");
 *     rank_group_epoch(all, loss_is_noisy);
 *     rig_observe(rank_group_rig(all, 2), id, loss);
 *     assert_all_ok(all, call_sync);
 *     rank_group_close(all);
 *
 * A collective call runs on a thread for each rank. All else, and every check, runs on the test's
 * own thread, so a test reads from top to bottom. */
#ifndef BH_TESTS_RANK_GROUP_H
#define BH_TESTS_RANK_GROUP_H

#include "support/rig.h"
#include "support/wire.h"

typedef struct member member;
typedef bh_status (*collective)(member *self);

struct member {
    rig *run;
    bh_transport transport;
    collective instead; /* what this rank calls the next time, if not what the others do */
    bool absent;        /* it makes no calls, as if it were dead or stuck */

    bh_status status; /* of its latest collective call */
    bh_error error;
    bool waiting; /* the answer to call_ask */
};

typedef struct rank_group {
    int32_t size;
    member members[MAX_RANKS];
    wire line;
} rank_group;

/* Each rank has a shard of its own. A test may change the configs before call_open. */
#define rank_group_new(size, ...) rank_group_new_config(size, CONFIG(__VA_ARGS__))
rank_group *rank_group_new_config(int32_t size, bh_config config) __attribute__((returns_nonnull));

#define rank_group_open(size, ...) rank_group_open_config(size, CONFIG(__VA_ARGS__))
rank_group *rank_group_open_config(int32_t size, bh_config config) __attribute__((returns_nonnull));
void rank_group_close(rank_group *all);

static inline rig *rank_group_rig(const rank_group *all, int32_t rank) {
    return all->members[rank].run;
}

/* ---- Collective calls ------------------------------------------------------------------------ */

bh_status call_open(member *self);
bh_status call_plan(member *self);
bh_status call_sync(member *self);
bh_status call_ask(member *self);

/* Makes a call on all ranks. It fails the test unless all get the same status and, but for a lost
 * rank, the same message. */
#define rank_group_call(all, call) check_same_outcome(all, call, __FILE__, __LINE__)
#define assert_all_ok(all, call) check_all(all, call, BH_OK, NULL, __FILE__, __LINE__)
#define assert_all_refused(all, call, status, fragment) \
    check_all(all, call, status, fragment, __FILE__, __LINE__)

bh_status check_same_outcome(rank_group *all, collective call, const char *file, int line);
void check_all(rank_group *all, collective call, bh_status expected, const char *fragment,
               const char *file, int line);

/* ---- Training, as with a rig ----------------------------------------------------------------- */

bool rank_group_plan(rank_group *all);
void rank_group_train(rank_group *all, loss_fn loss);
bool rank_group_epoch(rank_group *all, loss_fn loss);

/* Trains on positions first to first + count - 1 of each shard, one a step. */
void rank_group_steps(rank_group *all, int64_t first, int64_t count, loss_fn loss);

#endif
