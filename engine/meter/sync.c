/* Summing meters over ranks. A rank sends an entry for each: its name, a NUL, and its own sums. */
#include <string.h>

#include "base/error.h"
#include "meter/meters.h"

static size_t entry_size(const char *name) {
    return strlen(name) + 1 + sizeof(bh_sums);
}

static void write_entries(const bh_meters *meters, char *at) {
    for (size_t i = 0; i < meters->count; i++) {
        const bh_named_meter *listed = &meters->listed[i];
        memcpy(stpcpy(at, listed->name) + 1, &listed->meter->own, sizeof(bh_sums));
        at += entry_size(listed->name);
    }
}

/* All ranks' entries, `stride` bytes apart. Their sizes are in the reports. */
typedef struct gathered {
    const char *entries;
    size_t stride;
} gathered;

typedef bh_status (*entry_fn)(bh_meters *meters, const char *name, bh_sums sums);

/* In rank order, so that every rank's sums round alike. */
static bh_status for_entries(bh_meters *meters, gathered all, entry_fn visit) {
    for (int32_t rank = 0; rank < meters->team.transport.ranks; rank++) {
        const char *at = all.entries + (size_t)rank * all.stride;
        for (size_t left = meters->reports[rank].size; left > 0;) {
            const size_t size = strnlen(at, left) + 1 + sizeof(bh_sums);
            if (size > left)
                return BH_FAIL(&meters->error, BH_ERROR_RANKS,
                               "the ranks are out of step: rank %d did not send meters", rank);
            bh_sums sums;
            memcpy(&sums, at + size - sizeof sums, sizeof sums);
            BH_TRY(visit(meters, at, sums));
            at += size;
            left -= size;
        }
    }
    return BH_OK;
}

static bh_status gain(bh_meters *meters, const char *name, bh_sums sums) {
    (void)sums;
    bh_meter *meter;
    return bh_meters_get(meters, name, &meter);
}

static bh_status add(bh_meters *meters, const char *name, bh_sums sums) {
    bh_named_meter *listed = &meters->listed[bh_meters_find(meters, name)];
    listed->synced =
        (bh_sums){listed->synced.count + sums.count, listed->synced.total + sums.total};
    return BH_OK;
}

static bh_status merge(bh_meters *meters, gathered all) {
    const size_t before = meters->count;
    const bh_status status = for_entries(meters, all, gain);
    if (status != BH_OK) {
        bh_meters_truncate(meters, before);
        return status;
    }
    for (size_t i = 0; i < meters->count; i++)
        meters->listed[i].synced = (bh_sums){0};
    BH_TRY(for_entries(meters, all, add));
    for (size_t i = 0; i < meters->count; i++)
        meters->listed[i].meter->all = meters->listed[i].synced;
    return BH_OK;
}

static bh_status merge_many(bh_meters *meters, size_t largest) {
    const size_t ranks = (size_t)meters->team.transport.ranks;
    char *all = largest < SIZE_MAX / 2 / ranks
                    ? bh_alloc_zeroed(&meters->heap, (ranks + 1) * largest)
                    : NULL;
    const bh_ballot ballot = {
        .occasion = BH_OCCASION_SYNC,
        .status = all ? BH_OK : BH_FAIL_MEMORY(&meters->error, "syncing the meters"),
    };
    bh_status status = bh_team_vote(&meters->team, &ballot, &meters->error);
    if (status == BH_OK && all) {
        char *mine = all + ranks * largest;
        write_entries(meters, mine);
        status = bh_team_gather(&meters->team, mine, all, largest, &meters->error);
        if (status == BH_OK)
            status = merge(meters, (gathered){all, largest});
    }
    bh_free(all);
    return status;
}

bh_status bh_meters_sync(bh_meters *meters) {
    bh_meter_report mine = {0};
    for (size_t i = 0; i < meters->count; i++)
        mine.size += entry_size(meters->listed[i].name);
    if (mine.size <= sizeof mine.entries)
        write_entries(meters, mine.entries);
    BH_TRY(bh_team_gather(&meters->team, &mine, meters->reports, sizeof mine, &meters->error));

    size_t largest = 0;
    for (int32_t rank = 0; rank < meters->team.transport.ranks; rank++)
        largest = meters->reports[rank].size > largest ? meters->reports[rank].size : largest;
    if (largest > sizeof mine.entries)
        return merge_many(meters, largest);
    const char *first = (const char *)meters->reports + offsetof(bh_meter_report, entries);
    return merge(meters, (gathered){first, sizeof mine});
}
