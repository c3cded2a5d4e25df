#include "prune/together.h"

#include <string.h>

#include "base/error.h"

#define COUNT(name, value) \
    { name, BH_FACT_COUNT, .word = (uint64_t)(value) }
#define REAL(name, value) \
    { name, BH_FACT_REAL, .real = (value) }
#define HASH(name, value) \
    { name, BH_FACT_HASH, .word = (value) }

static bh_status vote(bh_pruner *pruner, bh_ballot ballot) {
    return bh_team_vote(&pruner->team, &ballot, &pruner->error);
}

/* A rank may be running a script for as long as that is allowed to take: loading, then planning. */
static double script_grace(const bh_pruner *pruner) {
    const double limit = pruner->settings.limits.seconds;
    return isfinite(limit) ? 2 * limit : 0;
}

static uint64_t text_hash(const bh_script *script) {
    return script->text ? bh_script_hash(script) : 0;
}

static uint64_t signals_hash(const bh_settings *settings) {
    return bh_hash(0, settings->signals, settings->signal_count * sizeof *settings->signals);
}

/* A sum, since ranks may attach in any order. */
static uint64_t columns_hash(const bh_attached *attached) {
    uint64_t hash = 0;
    for (size_t i = 0; i < attached->count; i++)
        hash += bh_hash_string(attached->columns[i].hash, attached->columns[i].name);
    return hash;
}

bh_status bh_together_open(bh_pruner *pruner, bh_status status) {
    const bh_settings *settings = &pruner->settings;
    const bh_schedule *schedule = &pruner->course.schedule;
    const bh_script *script = &pruner->policy.running;
    const bh_ballot ballot = {
        .occasion = BH_OCCASION_OPEN,
        .status = status,
        .own = (uint64_t)settings->shard,
        .grace = script_grace(pruner),
        .facts =
            {
                HASH("the version of billhook", bh_hash_string(0, bh_version())),
                COUNT("the number of samples", schedule->samples),
                COUNT("the seed", settings->seed),
                COUNT("epochs", schedule->epochs),
                REAL("save", schedule->save),
                COUNT("step_size", schedule->step_size),
                COUNT("the number of shards", settings->shards),
                REAL("score_decay", settings->decay.factor),
                COUNT("decay_from_zero", settings->decay.from_zero),
                COUNT("normalize_weights", settings->normalize_weights),
                COUNT("on_error", settings->on_error),
                HASH("their signals", signals_hash(settings)),
                HASH("the dataset's fingerprint", bh_hash_string(0, settings->fingerprint)),
                HASH("the policy's script", text_hash(script)),
                HASH("the policy's parameters", bh_hash_string(0, script->resolved)),
            },
    };
    return vote(pruner, ballot);
}

void bh_together_check_shards(bh_pruner *pruner) {
    const int32_t ranks = pruner->team.transport.ranks;
    for (int64_t shard = 0; ranks > 1 && shard < pruner->settings.shards; shard++) {
        int32_t reader = 0;
        while (reader < ranks && bh_team_own(&pruner->team, reader) != (uint64_t)shard)
            reader++;
        if (reader == ranks) {
            bh_events_warn(&pruner->events, "no rank has shard %d, so nobody will train on it",
                           (int)shard);
            return;
        }
    }
}

bh_status bh_together_stand(bh_pruner *pruner, bh_occasion occasion, bh_status status) {
    const bh_course *course = &pruner->course;
    const bh_script *script = &pruner->policy.running;
    const bh_ballot ballot = {
        .occasion = occasion,
        .status = status,
        .facts =
            {
                COUNT("having just loaded a checkpoint", pruner->just_loaded),
                COUNT("the epoch", course->schedule.epoch),
                COUNT("the cursor, which each must advance by the samples of all shards",
                      bh_schedule_trained(&course->schedule)),
                COUNT("the samples spent", bh_schedule_spent(&course->schedule)),
                COUNT("being done", course->schedule.done),
                COUNT("having ended the epoch", course->schedule.ended),
                HASH("the current plan", course->lineup.digest),
                HASH("the policy's script", text_hash(script)),
                HASH("the policy's parameters", bh_hash_string(0, script->resolved)),
                HASH("their attached columns", columns_hash(&pruner->attached)),
            },
    };
    return vote(pruner, ballot);
}

bh_status bh_together_merge_reports(bh_pruner *pruner) {
    BH_TRY(bh_placement_merge(&pruner->placement, &pruner->team, &pruner->error));
    pruner->synced_cursor = pruner->course.schedule.cursor;
    return BH_OK;
}

bh_status bh_pruner_sync(bh_pruner *pruner) {
    const bh_status ready =
        bh_placement_prepare_merge(&pruner->placement, &pruner->team, &pruner->error);
    BH_TRY(bh_together_stand(pruner, BH_OCCASION_SYNC, ready));
    const bh_status merged = bh_together_merge_reports(pruner);
    return vote(pruner, (bh_ballot){.occasion = BH_OCCASION_SYNC, .status = merged});
}

bh_status bh_together_plan(bh_pruner *pruner, bh_status status, const bh_lineup *lineup) {
    return vote(pruner, (bh_ballot){
                            .occasion = BH_OCCASION_PLAN,
                            .status = status,
                            .grace = script_grace(pruner),
                            .facts = {HASH("the plan that the policy gave", lineup->digest)},
                        });
}

/* ---- Rank 0's changes to the policy ---------------------------------------------------------- */

typedef struct changes {
    bh_script handed;
    bh_edit edit;
} changes;

static void put_changes(bh_writer *writer, const void *subject) {
    const changes *sent = subject;
    bh_put_optional_script(writer, &sent->handed);
    bh_put_word(writer, sent->edit.kind);
    bh_put_word(writer, sent->edit.mark);
    bh_put_optional_script(writer, &sent->edit.script);
    bh_put_bytes(writer, &sent->edit.problem, sizeof sent->edit.problem);
}

static bh_contents contents_of(const changes *sent) {
    static const bh_section sections[] = {{"CHANGES", put_changes}, {NULL, NULL}};
    return (bh_contents){BH_CONTAINER_CHANGES, sections, sent};
}

static bh_status read_changes(bh_pruner *pruner, const void *message, size_t size, changes *got) {
    bh_reader reader;
    BH_TRY(bh_reader_open_buffer(&reader, &pruner->heap, message, size, contents_of(NULL),
                                 &pruner->error));
    bh_reader_enter(&reader, "CHANGES");
    bh_get_optional_script(&reader, &got->handed);
    got->edit.kind = (unsigned)bh_get_at_most(&reader, BH_EDIT_UNREADABLE);
    got->edit.mark = bh_get_word(&reader);
    bh_get_optional_script(&reader, &got->edit.script);
    bh_get_bytes(&reader, &got->edit.problem, sizeof got->edit.problem);
    return reader.status;
}

static bh_status transmit(bh_pruner *pruner, const changes *sent, void *message, size_t size,
                          changes *got) {
    const bool leads = bh_team_leads(&pruner->team);
    bh_ballot ballot = {.occasion = BH_OCCASION_PLAN};
    ballot.status = message ? BH_OK : BH_FAIL_MEMORY(&pruner->error, "sharing the changed policy");
    BH_TRY(vote(pruner, ballot));
    if (leads)
        bh_container_to_buffer(contents_of(sent), message);
    BH_TRY(bh_team_broadcast(&pruner->team, message, size, 0, &pruner->error));
    ballot.status = leads ? BH_OK : read_changes(pruner, message, size, got);
    return vote(pruner, ballot);
}

static void follow_leader(bh_pruner *pruner, changes *got, bh_edit *edit) {
    bh_script *own = &pruner->policy.handed;
    if (own->text && !(got->handed.text && bh_script_same_text(own, &got->handed) &&
                       strcmp(own->params, got->handed.params) == 0))
        bh_events_warn(&pruner->events,
                       "rank %d was handed a policy that rank 0 was not, so it is dropped",
                       pruner->team.transport.rank);
    bh_script_close(own);
    *own = got->handed;
    *edit = got->edit;
    *got = (changes){0};
}

bh_status bh_together_share_changes(bh_pruner *pruner, bh_status status, bh_edit *edit) {
    const changes sent = {pruner->policy.handed, *edit};
    const bool to_send =
        pruner->team.transport.ranks > 1 && (sent.handed.text || edit->kind != BH_EDIT_NONE);
    BH_TRY(vote(pruner, (bh_ballot){
                            .occasion = BH_OCCASION_PLAN,
                            .status = status,
                            .own = to_send ? bh_container_size(contents_of(&sent)) : 0,
                        }));
    const size_t size = bh_team_own(&pruner->team, 0);
    changes got = {0};
    if (size > 0) {
        void *message = bh_alloc(&pruner->heap, size);
        status = transmit(pruner, &sent, message, size, &got);
        bh_free(message);
    }
    if (status == BH_OK && !bh_team_leads(&pruner->team))
        follow_leader(pruner, &got, edit);
    bh_script_close(&got.handed);
    bh_script_close(&got.edit.script);
    return status;
}
