/* A steward looks after an engine's policy, whatever it decides: it loads the script, takes changes
 * from the host and the file, tries them out on all ranks, and carries them through checkpoints.
 *
 * An engine has its policy decide once a turn, such as an epoch or a round:
 *
 *     bh_succession succession = {.turn = turn};
 *     status = bh_steward_share(steward, bh_steward_look(steward, &succession), &succession);
 *     status = bh_steward_choose(steward, &succession, attempt, job);
 *     ...the engine commits what the attempt proposed...
 *     bh_steward_commit(steward, &succession);
 *     bh_succession_close(&succession);                     whatever has happened
 */
#ifndef BH_POLICY_STEWARD_H
#define BH_POLICY_STEWARD_H

#include "policy/policy.h"
#include "policy/run.h"
#include "policy/state.h"
#include "store/events.h"
#include "sync/team.h"

/* The policy as a config named it. Any part may be NULL. */
typedef struct bh_request {
    char *policy;
    char *source;
    char *params;
} bh_request;

typedef struct bh_steward {
    /* The engine sets these before opening. It owns what they point to. */
    const bh_script_kind *kind;
    const bh_domain *domain;
    bh_team *team;
    bh_events *events;
    bh_error *error;
    const bh_state *state;
    const char *turn_name; /* the field of events that counts turns */
    uint64_t seed;
    bh_limits limits;
    bool watch;
    bh_on_error on_error;

    bh_request request;
    bh_policy policy; /* has no script until one is required or resumed */
} bh_steward;

/* Takes note of the request. Close the steward either way; all zeros can be closed too. */
bh_status bh_steward_open(bh_steward *steward, const char *policy, const char *source,
                          const char *params);
void bh_steward_close(bh_steward *steward);

/* Requires the policy of a run that is being opened. A file with a mistake in it may be an edit
 * that a saved run had refused, so unless errors are to be returned, it may be left for later. */
bh_status bh_steward_start(bh_steward *steward);

/* Loads and checks the requested policy, unless one is running. */
bh_status bh_steward_require(bh_steward *steward);

/* Loads a script and resolves its parameters, unless that has been done. */
bh_status bh_steward_check(bh_steward *steward, bh_script *script);

/* The conditions for running a script in a turn, from 1. */
bh_run bh_steward_run(const bh_steward *steward, const bh_script *script, int64_t turn);

/* As bh_pruner_reload. */
bh_status bh_steward_reload(bh_steward *steward, const char *policy, const char *source,
                            const char *params);

/* Makes the policy of a checkpoint ready to run, and hands over to it whatever the host now
 * requests and the saved run did not. It changes nothing in the steward; taking it over does. */
bh_status bh_steward_prepare(bh_steward *steward, bh_policy *saved);
void bh_steward_take_over(bh_steward *steward, bh_policy *saved);

/* A ballot's grace after a step that runs a script, and its facts about the running one. */
double bh_steward_grace(const bh_steward *steward);
#define BH_STEWARD_FACTS(steward)                                                        \
    BH_HASH_FACT("the policy's script", bh_script_hash(&(steward)->policy.running)),     \
        BH_COUNT_FACT("the number of earlier scripts", (steward)->policy.earlier_count), \
        BH_HASH_FACT("the policy's parameters",                                          \
                     bh_hash_string(0, (steward)->policy.running.resolved))

void bh_event_script(bh_event *event, const bh_script *script);

/* ---- One turn (succession.c) ----------------------------------------------------------------- */

typedef struct bh_succession {
    int64_t turn;
    bool first; /* no script has decided in this run yet */
    bh_edit edit;
    bh_script *author; /* the script that has decided, once one has */
} bh_succession;

void bh_succession_close(bh_succession *succession);

/* Requires the policy, and looks for an edit if this rank is the one to watch the file. */
bh_status bh_steward_look(bh_steward *steward, bh_succession *succession);

/* COLLECTIVE. Whether there is a change to try. */
bh_status bh_steward_change_waiting(bh_steward *steward, bool *waiting);

/* COLLECTIVE. Votes on `status`, then gives every rank rank 0's edit and handed script. */
bh_status bh_steward_share(bh_steward *steward, bh_status status, bh_succession *succession);

/* Runs a script and checks what it proposes, and gives a digest of that, on which the ranks must
 * agree. `discard` drops whatever `propose` has left in the job, after a failure on any rank. */
typedef struct bh_attempt {
    bh_status (*propose)(void *job, const bh_run *run, uint64_t *digest);
    void (*discard)(void *job);
    bh_status (*fall_back)(void *job, uint64_t *digest); /* proposes what needs no script */
    void *job;
    const char *proposal; /* completes "the ranks differ in" */
    const char *fallback_event;
    const char *fallback_warning;
} bh_attempt;

/* COLLECTIVE. The newest script that succeeds decides: the edited, the handed over, the running.
 * A change that fails is dropped, with a warning. If the running script fails, on_error decides. */
bh_status bh_steward_choose(bh_steward *steward, bh_succession *succession, bh_attempt attempt);

/* COLLECTIVE. In place of choosing: tries only the changes, and leaves the one that works handed
 * over for the next turn. Nothing is to be committed. */
bh_status bh_steward_try_out(bh_steward *steward, bh_succession *succession, bh_attempt attempt);

/* Makes the author, if there is one, the running script. */
void bh_steward_commit(bh_steward *steward, bh_succession *succession);

#endif
