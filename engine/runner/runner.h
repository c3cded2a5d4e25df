/* The runner is what the pruner, the mixer and the weight pruner have in common: a script and its
 * state, the ranks, the event log, and those parts of a checkpoint. Each of the three is a job. Its
 * struct starts with a bh_runner, and a bh_job table has the steps that are its own.
 *
 * A job has its script decide once a turn, which is an epoch, an interval or a round. decision.c
 * has that from start to end. */
#ifndef BH_RUNNER_RUNNER_H
#define BH_RUNNER_RUNNER_H

#include "policy/call.h"
#include "policy/policy.h"
#include "store/events.h"
#include "sync/ranks.h"

/* The policy as a config named it. Any part may be NULL. */
typedef struct bh_request {
    char *policy;
    char *source;
    char *params;
} bh_request;

typedef struct bh_runner {
    bh_heap heap;
    const struct bh_job *job;
    const bh_domain *domain; /* what a script's columns have a value for; the job sets it */
    bh_ranks ranks;
    bh_events events;
    bh_error error;

    uint64_t seed;
    bh_limits limits;
    bool watch;
    bh_on_error on_error;

    bool scripted; /* false only for a job that can do without, and was given no policy */
    bh_request request;
    const char *default_policy;
    bh_policy policy; /* has no script until one is required or resumed */
    bh_state state;
    bh_embedded_file *runtime; /* see bh_script_call */

    char *param_file; /* on the rank that watches one */
    bool param_file_failing;
} bh_runner;

/* ---- A job's table. `self` is the job's struct ----------------------------------------------- */

/* What the ranks must agree on. The runner adds up to five facts of its own. */
typedef struct bh_facts {
    bh_fact list[BH_MAX_FACTS - 5];
} bh_facts;

/* One turn in the making. A job puts it at the start of a struct, `next`, that holds what is
 * prepared and proposed. It sets the first three fields, and leaves the rest at zero. */
typedef struct bh_decision {
    int64_t turn;  /* from 1 */
    bool ends_run; /* there is nothing for a script to decide, only to prepare and commit */
    bool trial;    /* only try the changes, and leave one that works pending */

    bh_edit edit;
    bh_script *author;       /* the script that has decided; NULL after a fallback */
    bh_script_output output; /* what it left beside its answer */
    uint64_t digest;         /* of the proposal, on which the ranks must agree */
} bh_decision;

/* Only `commit` may change the run. */
typedef struct bh_decision_steps {
    bh_occasion occasion;
    const char *turn_name;        /* the field of events that counts turns */
    const char *proposal;         /* completes "the ranks differ in" */
    const char *fallback_warning; /* says what `fall_back` does */

    /* COLLECTIVE, or NULL. Gathers what the script will look at. */
    bh_status (*prepare)(void *self, void *next);

    /* Calls the script, checks its answer and sets the digest. */
    bh_status (*propose)(void *self, void *next, const bh_script_call *call);

    /* The same with the safe answer, for when no script works. */
    bh_status (*fall_back)(void *self, void *next);

    /* Frees a proposal: one that has failed on any rank, or what `commit` has left. Or NULL. */
    void (*discard)(void *next);

    /* Puts the proposal in force, and logs it. */
    void (*commit)(void *self, void *next);
} bh_decision_steps;

/* A checkpoint that is being read. A job puts it at the start of a struct, `saved`, for its own. */
typedef struct bh_saved_script {
    bh_policy policy; /* without text if the run had none */
    bh_state state;
} bh_saved_script;

typedef struct bh_checkpoint_steps {
    bh_container_kind kind;
    const bh_section *sections; /* the job's, and BH_RUNNER_SECTIONS; their subject is `self` */
    size_t saved_size;

    /* NULL, or fails unless this rank has all of the run. */
    bh_status (*prepare_save)(void *self);

    /* Reads what is needed to describe the checkpoint, or to refuse it. */
    void (*read_head)(bh_reader *reader, void *saved);
    void (*describe)(bh_event *event, const bh_reader *reader, const void *saved);

    /* Checks that it is this run's, and reads the rest. It changes nothing in `self`. */
    bh_status (*prepare_load)(void *self, bh_reader *reader, unsigned flags, void *saved);
    void (*commit_load)(void *self, void *saved);
    void (*clear)(void *saved); /* after any of the above, and also after a failure */

    /* Logs a save or a load. `path` is NULL for a buffer. */
    void (*log)(void *self, const char *event, const char *path, size_t bytes);
} bh_checkpoint_steps;

typedef struct bh_job {
    const char *noun;
    size_t size;              /* of its struct, which starts as zeros */
    const char *event_prefix; /* of its fallback, checkpoint and resume events */

    const char *hook; /* the function that its scripts must have */
    const bh_embedded_file *builtins;
    const char *default_policy; /* for a new run that names none, or NULL */
    const char *second_default; /* the one that the job may yet take instead, or NULL */
    const char *former_default; /* the one that saved runs may have had instead, or NULL */
    bool policy_optional;

    bh_status (*set_up)(void *self, const void *config); /* local; sets the runner's domain */
    bh_facts (*settings)(const void *self);
    bh_status (*start)(void *self); /* COLLECTIVE, once the ranks agree on the settings */
    bh_facts (*position)(const void *self);
    void (*close)(void *self); /* also after a failure at any point of the above */

    const bh_decision_steps *decision;
    const bh_checkpoint_steps *checkpoint;
} bh_job;

/* ---- Opening and closing (runner.c) ---------------------------------------------------------- */

/* The settings that all jobs have, as in bh_config. */
typedef struct bh_runner_config {
    const char *policy;
    const char *policy_source;
    const char *params;
    uint64_t seed;
    double time_limit;
    int64_t memory_limit;
    const volatile sig_atomic_t *interrupt;
    bool resuming;
    const char *event_log;
    bh_event_fn on_event;
    bh_warning_fn on_warning;
    void *user;
    const bh_transport *transport;
    double sync_timeout;
    bh_on_error on_error;
    bool watch;
} bh_runner_config;

/* From any job's config. */
#define BH_RUNNER_CONFIG(c, watching)                                                            \
    ((bh_runner_config){(c).policy, (c).policy_source, (c).params, (c).seed, (c).time_limit,     \
                        (c).memory_limit, (c).interrupt, (c).resuming, (c).event_log,            \
                        (c).on_event, (c).on_warning, (c).user, (c).transport, (c).sync_timeout, \
                        (c).on_error, (watching)})

/* COLLECTIVE. Makes the job's struct. `self` and `error` are the host's, and may be NULL. */
bh_status bh_runner_open(const bh_job *job, bh_runner_config shared, const void *config,
                         void **self, bh_error *error);
void bh_runner_close(bh_runner *runner); /* and the job with it; NULL is allowed */

/* COLLECTIVE. Votes on how this rank has fared since the last vote, and returns how all have. */
bh_status bh_runner_vote(bh_runner *runner, bh_ballot ballot);

/* The same, and that all are at the same position of the same run. The ballot has no facts. */
bh_status bh_runner_vote_on_position(bh_runner *runner, bh_ballot ballot);

/* Adds the running script's fields to an event, if there is one, and ends it. */
void bh_runner_end_event(const bh_runner *runner, bh_event *event);

/* ---- Deciding (decision.c) and changing the policy (reload.c, changes.c) --------------------- */

/* COLLECTIVE. `ready` is whether this rank can take the turn. Afterwards the job frees what it has
 * prepared; the rest of the decision has been freed. */
bh_status bh_runner_decide(bh_runner *runner, bh_status ready, bh_decision *next);

/* Before the first turn. A run that names no policy will have this one. */
void bh_runner_set_default(bh_runner *runner, const char *name);

/* As bh_pruner_reload. */
bh_status bh_runner_reload(bh_runner *runner, const char *policy, const char *source,
                           const char *params);

/* COLLECTIVE. Whether the next turn has a change to try. */
bh_status bh_runner_change_waiting(bh_runner *runner, bool *waiting);

/* ---- Checkpoints (checkpoint.c), as in billhook.h -------------------------------------------- */

bh_status bh_runner_save(bh_runner *runner, const char *path);
bh_status bh_runner_save_buffer(bh_runner *runner, void *buffer, size_t capacity, size_t *size);
bh_status bh_runner_load(bh_runner *runner, const char *path, unsigned flags);
bh_status bh_runner_load_buffer(bh_runner *runner, const void *buffer, size_t size, unsigned flags);
bh_status bh_job_describe(const bh_job *job, const char *path, bh_events *events, bh_error *error);

void bh_runner_put_policy(bh_writer *writer, const void *self);
void bh_runner_put_state(bh_writer *writer, const void *self);
void bh_runner_put_earlier(bh_writer *writer, const void *self);
bool bh_runner_has_earlier(const void *self);
void bh_runner_put_params_read(bh_writer *writer, const void *self);
bool bh_runner_has_params_read(const void *self);

/* clang-format off */
#define BH_RUNNER_SECTIONS                                     \
    {"POLICY", bh_runner_put_policy, NULL},                    \
    {"STATE", bh_runner_put_state, NULL},                      \
    {"earlier", bh_runner_put_earlier, bh_runner_has_earlier}, \
    {"set", bh_runner_put_params_read, bh_runner_has_params_read}
/* clang-format on */

/* For a description: the script's name, hash and parameters, and whether a change is pending. */
void bh_event_saved_script(bh_event *event, const bh_saved_script *saved);

#define BH_ANOTHER_RUN(reader, format, ...)                                          \
    BH_FAIL((reader)->error, BH_ERROR_CHECKPOINT, "%s is from another run: " format, \
            (reader)->name, ##__VA_ARGS__)

#endif
