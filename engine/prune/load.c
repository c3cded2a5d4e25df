/* Resuming a saved run. It is read and checked whole beside the pruner's own, then takes its place.
 */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "prune/checkpoint.h"
#include "prune/journal.h"
#include "prune/keys.h"

/* ---- Whether it is this run ------------------------------------------------------------------ */

#define MISMATCH(reader, format, ...)                                                \
    BH_FAIL((reader)->error, BH_ERROR_CHECKPOINT, "%s is from another run: " format, \
            (reader)->name, ##__VA_ARGS__)

#define REQUIRE_SAME(name, format, saved, ours, advice)                                         \
    if ((saved) != (ours))                                                                      \
    return MISMATCH(reader, "it has " name " = " format ", and this one " format advice, saved, \
                    ours)

static bh_status match_settings(const bh_reader *reader, const bh_settings *saved,
                                const bh_settings *ours) {
    REQUIRE_SAME("seed", "%" PRIu64, saved->seed, ours->seed, "");
    REQUIRE_SAME("score_decay", "%.15g", saved->decay.factor, ours->decay.factor, "");
    REQUIRE_SAME("decay_from_zero", "%d", saved->decay.from_zero, ours->decay.from_zero, "");
    REQUIRE_SAME("normalize_weights", "%d", saved->normalize_weights, ours->normalize_weights, "");
    REQUIRE_SAME("signal_count", "%zu", saved->signal_count, ours->signal_count, "");
    for (size_t i = 0; i < saved->signal_count; i++)
        if (strcmp(saved->signals[i], ours->signals[i]) != 0)
            return MISMATCH(reader, "its signal %zu is '%s', and this one's '%s'", i,
                            saved->signals[i], ours->signals[i]);
    if (saved->fingerprint[0] && strcmp(saved->fingerprint, ours->fingerprint) != 0)
        return MISMATCH(reader, "its dataset has the fingerprint '%s', and this one's '%s'",
                        saved->fingerprint, ours->fingerprint);
    return BH_OK;
}

/* A column that is new is fine: no plan so far can have depended on it. */
static bh_status match_columns(const bh_reader *reader, const bh_attached *saved,
                               const bh_attached *ours) {
    for (size_t i = 0; i < saved->count; i++) {
        const bh_attachment *column = &saved->columns[i];
        const size_t index = bh_attached_find(ours, column->name);
        if (index == ours->count)
            return MISMATCH(reader, "it had a column '%s' (attach it before loading)",
                            column->name);
        if (ours->columns[index].hash != column->hash)
            return MISMATCH(reader, "its column '%s' had other values", column->name);
    }
    return BH_OK;
}

static bh_status match_schedule(const bh_reader *reader, bh_schedule *saved,
                                const bh_schedule *ours, unsigned flags) {
#define ON_REQUEST " (a new schedule has to be asked for)"
    REQUIRE_SAME("samples", "%" PRId64, saved->samples, ours->samples, "");
    if (!(flags & BH_LOAD_NEW_SCHEDULE)) {
        REQUIRE_SAME("epochs", "%" PRId64, saved->epochs, ours->epochs, ON_REQUEST);
        REQUIRE_SAME("step_size", "%" PRId64, saved->step_size, ours->step_size, ON_REQUEST);
        if (!saved->budget != !ours->budget)
            return MISMATCH(reader, "only %s has a budget, set by save" ON_REQUEST,
                            saved->budget ? "the saved one" : "this one");
        REQUIRE_SAME("save", "%.15g", saved->save, ours->save, ON_REQUEST);
    }
    return bh_schedule_change(saved, ours, reader->error);
}

/* ---- Making it ready ------------------------------------------------------------------------- */

static bh_status prepare_course(bh_pruner *pruner, bh_checkpoint *saved) {
    bh_course *course = &saved->course;
    bh_schedule *schedule = &course->schedule;
    if (schedule->done) {
        course->last_non_finite = (int64_t)bh_merge_count_non_finite(&saved->reports);
        return BH_OK;
    }
    if (course->lineup.sequence)
        BH_TRY(bh_course_follow_reports(course, &saved->reports, &pruner->error));
    const int64_t room = bh_schedule_room(schedule);
    if (schedule->kept <= room)
        return BH_OK;
    schedule->kept = room;
    return bh_lineup_trim(&course->lineup, (size_t)schedule->cursor, (size_t)room,
                          bh_epoch_key(pruner->settings.seed, schedule->epoch, BH_KEY_TRIM),
                          &pruner->error);
}

static bh_status prepare(bh_pruner *pruner, bh_reader *reader, unsigned flags,
                         bh_checkpoint *saved) {
    if (flags & ~(unsigned)BH_LOAD_NEW_SCHEDULE)
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT, "unknown flags for loading: %#x", flags);
    BH_TRY(bh_checkpoint_read_head(reader, saved));
    BH_TRY(match_schedule(reader, &saved->course.schedule, &pruner->course.schedule, flags));
    BH_TRY(match_settings(reader, &saved->settings, &pruner->settings));
    BH_TRY(match_columns(reader, &saved->attached, &pruner->attached));
    BH_TRY(bh_steward_prepare(&pruner->steward, &saved->policy));
    BH_TRY(bh_checkpoint_read_body(reader, &pruner->domain, saved));
    return prepare_course(pruner, saved);
}

static void take_over(bh_pruner *pruner, bh_checkpoint *saved) {
    bh_steward_take_over(&pruner->steward, &saved->policy);
    bh_course_clear(&pruner->course);
    bh_reports_close(&pruner->reports);
    pruner->course = saved->course;
    pruner->reports = saved->reports;
    pruner->start = 0;
    pruner->synced_cursor = pruner->course.schedule.cursor;
    pruner->just_loaded = true;
    bh_placement_begin_epoch(&pruner->placement, &pruner->events);
}

/* Goes on from opening the reader, which gave `status`. */
static bh_status load(bh_pruner *pruner, bh_reader *reader, bh_status status, unsigned flags) {
    bh_checkpoint saved = {0};
    if (status == BH_OK)
        status = prepare(pruner, reader, flags, &saved);
    if (status == BH_OK) {
        take_over(pruner, &saved);
        bh_journal_checkpoint(pruner, "resume", reader->buffer ? NULL : reader->name, reader->size);
    } else {
        bh_checkpoint_clear(&saved);
    }
    bh_reader_close(reader);
    return status;
}

bh_status bh_pruner_load(bh_pruner *pruner, const char *path, unsigned flags) {
    bh_reader reader;
    const bh_status opened = bh_reader_open_file(&reader, &pruner->heap, path,
                                                 bh_checkpoint_contents(NULL), &pruner->error);
    return load(pruner, &reader, opened, flags);
}

bh_status bh_pruner_load_buffer(bh_pruner *pruner, const void *buffer, size_t size,
                                unsigned flags) {
    bh_reader reader;
    const bh_status opened = bh_reader_open_buffer(&reader, &pruner->heap, buffer, size,
                                                   bh_checkpoint_contents(NULL), &pruner->error);
    return load(pruner, &reader, opened, flags);
}
