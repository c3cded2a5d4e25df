/* Opening and closing a job, and the votes by which its ranks keep in step. */

#include "runner/runner.h"

#include "base/error.h"
#include "runner/scripts.h"

/* ---- Votes ----------------------------------------------------------------------------------- */

bh_status bh_runner_vote(bh_runner *runner, bh_ballot ballot) {
    return bh_ranks_vote(&runner->ranks, &ballot, &runner->error);
}

static void add_fact(bh_ballot *ballot, bh_fact fact) {
    bh_fact *end = ballot->facts;
    while (end->name)
        end++;
    *end = fact;
}

static void add_facts(bh_ballot *ballot, const bh_runner *runner, bh_facts own) {
    const bh_policy *policy = &runner->policy;
    const bh_fact shared[] = {
        BH_COUNT_FACT("on_error", runner->on_error),
        BH_HASH_FACT("the policy's script", bh_script_hash(&policy->running)),
        BH_HASH_FACT("the policy's parameters", bh_hash_string(0, policy->running.resolved)),
        BH_COUNT_FACT("the number of earlier scripts", policy->earlier_count),
    };
    for (size_t i = 0; i < sizeof own.list / sizeof *own.list; i++)
        add_fact(ballot, own.list[i]);
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
        add_fact(ballot, shared[i]);
}

bh_status bh_runner_vote_on_position(bh_runner *runner, bh_ballot ballot) {
    add_facts(&ballot, runner, runner->job->position(runner));
    return bh_runner_vote(runner, ballot);
}

/* ---- Events ---------------------------------------------------------------------------------- */

void bh_event_script(bh_event *event, const bh_script *script) {
    bh_event_string(event, "policy", script->name);
    bh_event_hash(event, "script_hash", bh_script_hash(script));
    if (script->resolved)
        bh_event_json(event, "params", script->resolved);
}

void bh_runner_end_event(const bh_runner *runner, bh_event *event) {
    if (runner->policy.running.text)
        bh_event_script(event, &runner->policy.running);
    bh_event_flag(event, "watch", runner->watch);
    bh_event_end(event);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static bh_status take_settings(bh_runner *runner, const bh_runner_config *shared) {
    if ((unsigned)shared->on_error > BH_ON_ERROR_RECOVER)
        return BH_FAIL(&runner->error, BH_ERROR_ARGUMENT, "on_error has the unknown value %d",
                       (int)shared->on_error);
    runner->on_error = shared->on_error;
    runner->watch = shared->watch;
    runner->seed = shared->seed;
    runner->limits = bh_default_limits(runner->domain->length);
    runner->limits.interrupt = shared->interrupt;
    return bh_limits_adjust(&runner->limits, shared->time_limit, shared->memory_limit,
                            &runner->error);
}

/* A run that is restarted finds its file as the last edit left it, even if that was refused. The
 * checkpoint has the script that counts. If none is loaded, the first turn meets the same failure.
 */
static bh_status put_off_if_edited(bh_runner *runner, bh_status status) {
    if (runner->on_error == BH_ON_ERROR_RETURN || !bh_runner_may_be_edit(runner, status))
        return status;
    bh_events_warn(&runner->events, "the policy has a mistake, so only a saved run can go on: %s",
                   runner->error.message);
    runner->error = (bh_error){0};
    return BH_OK;
}

/* Likewise for parameters of another default: one that the run started under, or may yet take. */
static bh_status put_off_if_default_changed(bh_runner *runner, bh_status status) {
    if (!bh_runner_means_default(runner, status, runner->job->former_default) &&
        !bh_runner_means_default(runner, status, runner->job->second_default))
        return status;
    runner->error = (bh_error){0};
    return BH_OK;
}

/* Likewise for ranks that each have a copy of the file, since only rank 0's is edited. */
static void put_off_if_copies_differ(bh_runner *runner) {
    bh_ballot ballot = {
        .occasion = BH_OCCASION_OPEN,
        .own = runner->on_error != BH_ON_ERROR_RETURN &&
               bh_runner_may_be_edit(runner, BH_ERROR_POLICY),
        .grace = bh_runner_grace(runner),
        .facts = {BH_HASH_FACT("the policy's script", bh_script_hash(&runner->policy.running))},
    };
    bh_error difference;
    if (bh_ranks_vote(&runner->ranks, &ballot, &difference) == BH_ERROR_RANKS &&
        bh_ranks_own(&runner->ranks, 0))
        bh_script_close(&runner->policy.running);
}

static bh_status set_up(bh_runner *runner, const bh_runner_config *shared, const void *config) {
    runner->events =
        (bh_events){.heap = &runner->heap, .on_warning = shared->on_warning, .user = shared->user};
    BH_TRY(bh_runner_request(runner, shared));
    BH_TRY(runner->job->set_up(runner, config));
    BH_TRY(take_settings(runner, shared));
    if (!shared->resuming) {
        const bh_status status = bh_runner_require_script(runner);
        BH_TRY(put_off_if_edited(runner, put_off_if_default_changed(runner, status)));
    }

    /* Last, so that a refused config leaves no file. */
    BH_TRY(bh_events_open(&runner->events,
                          bh_ranks_is_first(&runner->ranks) ? shared->event_log : NULL,
                          &runner->error));
    return bh_runner_open_param_file(runner);
}

static bh_status start(bh_runner *runner, const bh_runner_config *shared, const void *config) {
    BH_TRY(bh_ranks_open(&runner->ranks, &runner->heap, shared->transport, shared->sync_timeout,
                         &runner->error));
    bh_ballot ballot = {
        .occasion = BH_OCCASION_OPEN,
        .status = set_up(runner, shared, config),
        .facts = {BH_HASH_FACT("the version of billhook", bh_hash_string(0, bh_version()))},
    };
    put_off_if_copies_differ(runner);
    add_facts(&ballot, runner, runner->job->settings(runner));
    BH_TRY(bh_runner_vote(runner, ballot));
    runner->events.on_event = shared->on_event;
    return runner->job->start(runner);
}

bh_status bh_runner_open(const bh_job *job, bh_runner_config shared, const void *config,
                         void **self, bh_error *error) {
    bh_runner *runner = self ? bh_heap_owner_new(job->size) : NULL;
    if (!runner) {
        bh_error reason;
        if (self)
            bh_error_set(&reason, BH_ERROR_MEMORY, "out of memory while opening the %s", job->noun);
        else
            bh_error_set(&reason, BH_ERROR_ARGUMENT, "the place for the new %s is NULL", job->noun);
        return bh_ranks_decline(shared.transport, shared.sync_timeout, reason, error);
    }
    runner->job = job;
    const bh_status status = start(runner, &shared, config);
    if (status == BH_OK) {
        *self = runner;
        return BH_OK;
    }
    if (error)
        *error = runner->error;
    bh_runner_close(runner);
    return status;
}

void bh_runner_close(bh_runner *runner) {
    if (!runner)
        return;
    bh_state_clear(&runner->state);
    runner->job->close(runner);
    bh_policy_close(&runner->policy);
    bh_free(runner->runtime);
    bh_free(runner->param_file);
    bh_free(runner->request.params);
    bh_free(runner->request.source);
    bh_free(runner->request.policy);
    bh_ranks_close(&runner->ranks);
    bh_events_close(&runner->events);
    bh_heap_owner_free(runner);
}
