/* Saving a run, and describing one that was saved. */
#include "base/error.h"
#include "prune/checkpoint.h"
#include "prune/journal.h"

static bh_status require_whole_run(bh_pruner *pruner) {
    if (pruner->team.transport.ranks > 1 && pruner->course.schedule.cursor != pruner->synced_cursor)
        return BH_FAIL(&pruner->error, BH_ERROR_ORDER,
                       "cannot save: the cursor has moved since the ranks last synced, so this one "
                       "lacks the others' losses (sync on all ranks first)");
    BH_TRY(bh_steward_require(&pruner->steward));
    return bh_placement_collect(&pruner->placement, &pruner->error);
}

bh_status bh_pruner_save(bh_pruner *pruner, const char *path) {
    if (!path || !path[0])
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT, "a checkpoint needs a path");
    BH_TRY(require_whole_run(pruner));
    const bh_contents contents = bh_checkpoint_contents(pruner);
    BH_TRY(bh_container_to_file(contents, path, &pruner->error));
    bh_journal_checkpoint(pruner, "checkpoint", path, bh_container_size(contents));
    return BH_OK;
}

bh_status bh_pruner_save_buffer(bh_pruner *pruner, void *buffer, size_t capacity, size_t *size) {
    BH_TRY(require_whole_run(pruner));
    BH_TRY(
        bh_container_offer(bh_checkpoint_contents(pruner), buffer, capacity, size, &pruner->error));
    if (buffer)
        bh_journal_checkpoint(pruner, "checkpoint", NULL, *size);
    return BH_OK;
}

static bh_status describe(bh_reader *reader, bh_checkpoint *saved, bh_events *events) {
    BH_TRY(bh_checkpoint_read_head(reader, saved));
    const bh_schedule *schedule = &saved->course.schedule;
    bh_reader_enter(reader, "PLAN");
    const uint64_t digest = schedule->kept > 0 ? bh_get_word(reader) : 0;
    BH_TRY(reader->status);

    bh_event event = bh_event_begin_plain(events);
    bh_event_count(&event, "format", reader->version);
    bh_event_count(&event, "bytes", reader->size);
    bh_event_script(&event, &saved->policy.running);
    bh_event_string(&event, "params", saved->policy.running.params);
    bh_event_flag(&event, "change_waiting", saved->policy.handed.text != NULL);
    bh_event_settings(&event, &saved->settings, schedule);
    bh_event_open(&event, "columns", '[');
    for (size_t i = 0; i < saved->attached.count; i++)
        bh_event_string(&event, NULL, saved->attached.columns[i].name);
    bh_event_close(&event, ']');
    bh_event_position(&event, schedule);
    bh_event_flag(&event, "done", schedule->done);
    if (schedule->kept > 0)
        bh_event_hash(&event, "digest", digest);
    bh_event_string(&event, "source", saved->policy.running.text);
    bh_event_end(&event);
    return event.dropped ? BH_FAIL_MEMORY(reader->error, "describing the checkpoint") : BH_OK;
}

bh_status bh_pruner_describe(const char *path, bh_events *events, bh_error *error) {
    bh_checkpoint saved = {0};
    bh_reader reader;
    bh_status status =
        bh_reader_open_file(&reader, events->heap, path, bh_checkpoint_contents(NULL), error);
    if (status == BH_OK)
        status = describe(&reader, &saved, events);
    bh_checkpoint_clear(&saved);
    bh_reader_close(&reader);
    return status;
}
