/* A weight pruner's checkpoint. docs/sparsity.md has the format. Stored files must keep opening:
 * put new data in a new section, and leave these as they are. */
#include <inttypes.h>

#include "base/error.h"
#include "sparsity/journal.h"

/* ---- Saving ---------------------------------------------------------------------------------- */

static void put_mask(bh_writer *writer, const void *subject) {
    bh_put_weight_mask(writer, &((const bh_sparsity *)subject)->mask);
}

static void put_rounds(bh_writer *writer, const void *subject) {
    const bh_sparsity *sparsity = subject;
    bh_put_word(writer, sparsity->steward.seed);
    bh_put_rounds(writer, &sparsity->rounds);
}

static void put_policy(bh_writer *writer, const void *subject) {
    bh_put_policy(writer, &((const bh_sparsity *)subject)->steward.policy);
}

static void put_earlier(bh_writer *writer, const void *subject) {
    bh_put_earlier(writer, &((const bh_sparsity *)subject)->steward.policy);
}

static bool has_earlier(const void *subject) {
    return ((const bh_sparsity *)subject)->steward.policy.earlier_count > 0;
}

static void put_state(bh_writer *writer, const void *subject) {
    bh_put_state(writer, &((const bh_sparsity *)subject)->state);
}

static void put_snapshot(bh_writer *writer, const void *subject) {
    const bh_model *model = &((const bh_sparsity *)subject)->model;
    bh_put_word(writer, model->snapshot != NULL);
    if (!model->snapshot)
        return;
    bh_put_shapes(writer, &model->shapes);
    for (size_t i = 0; i < model->shapes.count; i++) {
        bh_put_word(writer, model->loans[i].dtype);
        bh_put_bytes(writer, model->snapshot[i].values, bh_model_bytes(model, i));
    }
}

static bh_contents contents_of(const bh_sparsity *sparsity) {
    static const bh_section sections[] = {
        {"MASK", put_mask, NULL},
        {"ROUNDS", put_rounds, NULL},
        {"POLICY", put_policy, NULL},
        {"STATE", put_state, NULL},
        {"SNAPSHOT", put_snapshot, NULL},
        {"earlier", put_earlier, has_earlier},
        {0},
    };
    return (bh_contents){BH_CONTAINER_SPARSITY, sections, sparsity};
}

bh_status bh_sparsity_save(bh_sparsity *sparsity, const char *path) {
    if (!path || !path[0])
        return BH_FAIL(&sparsity->error, BH_ERROR_ARGUMENT, "a checkpoint needs a path");
    BH_TRY(bh_steward_require(&sparsity->steward));
    const bh_contents contents = contents_of(sparsity);
    BH_TRY(bh_container_to_file(contents, path, &sparsity->error));
    bh_tell_checkpoint(sparsity, "sparsity_checkpoint", path, bh_container_size(contents));
    return BH_OK;
}

bh_status bh_sparsity_save_buffer(bh_sparsity *sparsity, void *buffer, size_t capacity,
                                  size_t *size) {
    BH_TRY(bh_steward_require(&sparsity->steward));
    BH_TRY(bh_container_offer(contents_of(sparsity), buffer, capacity, size, &sparsity->error));
    if (buffer)
        bh_tell_checkpoint(sparsity, "sparsity_checkpoint", NULL, *size);
    return BH_OK;
}

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct saved_run {
    /* The head, which is enough to describe a checkpoint. */
    bh_weight_mask mask;
    uint64_t seed;
    bh_rounds rounds;
    bh_policy policy;

    bh_state state;
    bh_shapes model;
    bh_loan *snapshot;
} saved_run;

static void clear(saved_run *saved) {
    bh_weight_mask_close(&saved->mask);
    bh_rounds_close(&saved->rounds);
    bh_policy_close(&saved->policy);
    bh_state_clear(&saved->state);
    bh_shapes_close(&saved->model);
    bh_free(saved->snapshot);
}

static bh_status read_head(bh_reader *reader, saved_run *saved) {
    bh_get_weight_mask(reader, &saved->mask);
    BH_TRY(reader->status);
    bh_reader_enter(reader, "ROUNDS");
    saved->seed = bh_get_word(reader);
    bh_get_rounds(reader, saved->mask.shapes.weights, saved->mask.bits->count, &saved->rounds);
    bh_reader_enter(reader, "POLICY");
    bh_get_policy(reader, &saved->policy);
    return reader->status;
}

#define MISMATCH(reader, format, ...)                                                \
    BH_FAIL((reader)->error, BH_ERROR_CHECKPOINT, "%s is from another run: " format, \
            (reader)->name, ##__VA_ARGS__)

static bh_status match_tensors(const bh_reader *reader, const bh_shapes *saved,
                               const char *saved_owner, const bh_shapes *ours, const char *owner) {
    bh_error difference;
    if (bh_shapes_fit(ours, owner, saved, saved_owner, &difference) != BH_OK)
        return MISMATCH(reader, "%s", difference.message);
    return BH_OK;
}

static bh_status match_head(const bh_reader *reader, const saved_run *saved,
                            const bh_sparsity *sparsity) {
    const bh_rounds *ours = &sparsity->rounds;
    BH_TRY(match_tensors(reader, &saved->mask.shapes, "its mask", &sparsity->mask.shapes,
                         "the pruned part of this model"));
    if (bh_shapes_hash(&saved->mask.shapes) != bh_shapes_hash(&sparsity->mask.shapes))
        return MISMATCH(reader, "its tensors are in another order");
    if (saved->rounds.final_share != ours->final_share || saved->rounds.last != ours->last)
        return MISMATCH(reader,
                        "it goes to a final share of %.15g in %" PRId64 " rounds, and this one to "
                        "%.15g in %" PRId64,
                        saved->rounds.final_share, saved->rounds.last, ours->final_share,
                        ours->last);
    if (saved->seed != sparsity->steward.seed)
        return MISMATCH(reader, "it has seed = %" PRIu64 ", and this one %" PRIu64, saved->seed,
                        sparsity->steward.seed);
    return BH_OK;
}

static bh_status read_snapshot(bh_reader *reader, const bh_model *model, saved_run *saved) {
    bh_reader_enter(reader, "SNAPSHOT");
    if (!bh_get_at_most(reader, 1))
        return reader->status;
    bh_get_shapes(reader, &saved->model);
    BH_TRY(reader->status);
    BH_TRY(match_tensors(reader, &saved->model, "its snapshot", &model->shapes, "this model"));
    saved->snapshot = bh_model_blank_snapshot(model, reader->heap);
    for (size_t i = 0; i < saved->model.count && bh_expect_memory(reader, saved->snapshot); i++) {
        const bh_slot *slot = NULL;
        BH_TRY(bh_shapes_find(&model->shapes, "this model", saved->model.slots[i].name, &slot,
                              reader->error));
        const size_t index = (size_t)(slot - model->shapes.slots);
        if (bh_get_word(reader) != model->loans[index].dtype && reader->status == BH_OK)
            return MISMATCH(reader, "its tensor '%.200s' has another type", slot->name);
        bh_get_bytes(reader, saved->snapshot[index].values, bh_model_bytes(model, index));
    }
    return reader->status;
}

/* ---- Loading --------------------------------------------------------------------------------- */

static bh_status prepare(bh_sparsity *sparsity, bh_reader *reader, saved_run *saved) {
    BH_TRY(read_head(reader, saved));
    BH_TRY(match_head(reader, saved, sparsity));
    BH_TRY(read_snapshot(reader, &sparsity->model, saved));
    bh_reader_enter(reader, "STATE");
    bh_get_state(reader, &sparsity->mask.domain, &saved->state);
    BH_TRY(reader->status);
    return bh_steward_prepare(&sparsity->steward, &saved->policy);
}

/* Leaves the pruner's old parts in `saved`. */
static void take_over(bh_sparsity *sparsity, saved_run *saved) {
    const saved_run fresh = *saved;
    saved->mask.bits = sparsity->mask.bits;
    saved->rounds = sparsity->rounds;
    saved->state = sparsity->state;
    saved->snapshot = sparsity->model.snapshot;
    sparsity->mask.bits = fresh.mask.bits;
    sparsity->mask.bits->domain = &sparsity->mask.domain;
    sparsity->rounds = fresh.rounds;
    sparsity->state = fresh.state;
    sparsity->model.snapshot = fresh.snapshot;
    bh_steward_take_over(&sparsity->steward, &saved->policy);
}

/* Goes on from opening the reader, which gave `status`. */
static bh_status load(bh_sparsity *sparsity, bh_reader *reader, bh_status status) {
    saved_run saved = {0};
    if (status == BH_OK)
        status = prepare(sparsity, reader, &saved);
    if (status == BH_OK) {
        take_over(sparsity, &saved);
        bh_tell_checkpoint(sparsity, "sparsity_resume", reader->buffer ? NULL : reader->name,
                           reader->size);
    }
    clear(&saved);
    bh_reader_close(reader);
    return status;
}

bh_status bh_sparsity_load(bh_sparsity *sparsity, const char *path) {
    bh_reader reader;
    const bh_status opened =
        bh_reader_open_file(&reader, &sparsity->heap, path, contents_of(NULL), &sparsity->error);
    return load(sparsity, &reader, opened);
}

bh_status bh_sparsity_load_buffer(bh_sparsity *sparsity, const void *buffer, size_t size) {
    bh_reader reader;
    const bh_status opened = bh_reader_open_buffer(&reader, &sparsity->heap, buffer, size,
                                                   contents_of(NULL), &sparsity->error);
    return load(sparsity, &reader, opened);
}

/* ---- Describing ------------------------------------------------------------------------------ */

static bh_status describe(bh_reader *reader, saved_run *saved, bh_events *events) {
    BH_TRY(read_head(reader, saved));
    bh_reader_enter(reader, "SNAPSHOT");
    const bool has_snapshot = bh_get_at_most(reader, 1);
    BH_TRY(reader->status);

    bh_event event = bh_event_begin_plain(events);
    bh_event_string(&event, "kind", "sparsity");
    bh_event_count(&event, "format", reader->version);
    bh_event_count(&event, "bytes", reader->size);
    bh_event_script(&event, &saved->policy.running);
    bh_event_string(&event, "params", saved->policy.running.params);
    bh_event_flag(&event, "change_waiting", saved->policy.handed.text != NULL);
    bh_event_schedule(&event, &saved->rounds, saved->seed);
    bh_event_count(&event, "round", (uint64_t)saved->rounds.current);
    bh_event_flag(&event, "snapshot", has_snapshot);
    bh_event_open(&event, "metrics", '[');
    for (int64_t round = 0; round <= saved->rounds.current; round++)
        bh_event_number(&event, NULL, saved->rounds.outcomes[round].metric);
    bh_event_close(&event, ']');
    bh_event_mask(&event, &saved->mask);
    bh_event_string(&event, "source", saved->policy.running.text);
    bh_event_end(&event);
    return event.dropped ? BH_FAIL_MEMORY(reader->error, "describing the checkpoint") : BH_OK;
}

bh_status bh_sparsity_describe(const char *path, bh_events *events, bh_error *error) {
    saved_run saved = {0};
    bh_reader reader;
    bh_status status = bh_reader_open_file(&reader, events->heap, path, contents_of(NULL), error);
    if (status == BH_OK)
        status = describe(&reader, &saved, events);
    clear(&saved);
    bh_reader_close(&reader);
    return status;
}
