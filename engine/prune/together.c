#include "prune/together.h"

#include "base/error.h"

static bh_status vote(bh_pruner *pruner, bh_ballot ballot) {
    return bh_team_vote(&pruner->team, &ballot, &pruner->error);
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

/* Every rank has seen the others' shards in the vote, so all come to the same answer. */
static bh_status check_shards(bh_pruner *pruner) {
    const int32_t ranks = pruner->team.transport.ranks;
    for (int64_t shard = 0; ranks > 1 && shard < pruner->settings.shards; shard++) {
        int32_t reader = 0;
        while (reader < ranks && bh_team_own(&pruner->team, reader) != (uint64_t)shard)
            reader++;
        if (reader == ranks)
            return BH_FAIL(&pruner->error, BH_ERROR_RANKS,
                           "no rank has shard %d of %d, so nobody would train on it", (int)shard,
                           (int)pruner->settings.shards);
    }
    return BH_OK;
}

bh_status bh_together_open(bh_pruner *pruner, bh_status status) {
    const bh_settings *settings = &pruner->settings;
    const bh_schedule *schedule = &pruner->course.schedule;
    const bh_ballot ballot = {
        .occasion = BH_OCCASION_OPEN,
        .status = status,
        .own = (uint64_t)settings->shard,
        .grace = bh_steward_grace(&pruner->steward),
        .facts =
            {
                BH_HASH_FACT("the version of billhook", bh_hash_string(0, bh_version())),
                BH_COUNT_FACT("the number of samples", schedule->samples),
                BH_COUNT_FACT("the seed", settings->seed),
                BH_COUNT_FACT("epochs", schedule->epochs),
                BH_REAL_FACT("save", schedule->save),
                BH_COUNT_FACT("step_size", schedule->step_size),
                BH_COUNT_FACT("the number of shards", settings->shards),
                BH_REAL_FACT("score_decay", settings->decay.factor),
                BH_COUNT_FACT("decay_from_zero", settings->decay.from_zero),
                BH_COUNT_FACT("normalize_weights", settings->normalize_weights),
                BH_COUNT_FACT("on_error", pruner->steward.on_error),
                BH_HASH_FACT("their signals", signals_hash(settings)),
                BH_HASH_FACT("the dataset's fingerprint", bh_hash_string(0, settings->fingerprint)),
                BH_STEWARD_FACTS(&pruner->steward),
            },
    };
    BH_TRY(vote(pruner, ballot));
    return check_shards(pruner);
}

bh_status bh_together_stand(bh_pruner *pruner, bh_occasion occasion, bh_status status) {
    const bh_course *course = &pruner->course;
    const bh_ballot ballot = {
        .occasion = occasion,
        .status = status,
        .facts =
            {
                BH_COUNT_FACT("having just loaded a checkpoint", pruner->just_loaded),
                BH_COUNT_FACT("the epoch", course->schedule.epoch),
                BH_COUNT_FACT("the cursor, which each must advance by the samples of all shards",
                              bh_schedule_trained(&course->schedule)),
                BH_COUNT_FACT("the samples spent", bh_schedule_spent(&course->schedule)),
                BH_COUNT_FACT("being done", course->schedule.done),
                BH_COUNT_FACT("having ended the epoch", course->schedule.ended),
                BH_HASH_FACT("the current plan", course->lineup.digest),
                BH_STEWARD_FACTS(&pruner->steward),
                BH_HASH_FACT("their attached columns", columns_hash(&pruner->attached)),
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
