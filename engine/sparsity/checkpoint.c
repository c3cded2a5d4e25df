/* A weight pruner's checkpoint. docs/formats.md has the format. Stored files must keep opening:
 * put new data in a new section, and leave these as they are. */
#include <inttypes.h>

#include "base/error.h"
#include "sparsity/sparsity.h"

/* ---- Saving ---------------------------------------------------------------------------------- */

static void put_mask(bh_writer *writer, const void *subject) {
    bh_put_weight_mask(writer, &((const bh_sparsity *)subject)->mask);
}

static void put_rounds(bh_writer *writer, const void *subject) {
    const bh_sparsity *sparsity = subject;
    bh_put_word(writer, sparsity->runner.seed);
    bh_put_rounds(writer, &sparsity->rounds);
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

static const bh_section sections[] = {
    {"MASK", put_mask, NULL},
    {"ROUNDS", put_rounds, NULL},
    BH_RUNNER_SECTIONS,
    {"SNAPSHOT", put_snapshot, NULL},
    {0},
};

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct saved_run {
    /* The head, which is enough to describe a checkpoint. */
    bh_saved_script script;
    bh_weight_mask mask;
    uint64_t seed;
    bh_rounds rounds;
    bool has_snapshot;

    bh_shapes model;
    bh_loan *snapshot;
} saved_run;

static void clear(void *checkpoint) {
    saved_run *saved = checkpoint;
    bh_weight_mask_close(&saved->mask);
    bh_rounds_close(&saved->rounds);
    bh_shapes_close(&saved->model);
    bh_free(saved->snapshot);
}

static void read_head(bh_reader *reader, void *checkpoint) {
    saved_run *saved = checkpoint;
    bh_get_weight_mask(reader, &saved->mask);
    if (reader->status != BH_OK)
        return;
    bh_reader_enter(reader, "ROUNDS");
    saved->seed = bh_get_word(reader);
    bh_get_rounds(reader, saved->mask.shapes.weights, saved->mask.bits->count, &saved->rounds);
    bh_reader_enter(reader, "SNAPSHOT");
    saved->has_snapshot = bh_get_at_most(reader, 1);
}

static bh_status match_tensors(const bh_reader *reader, const bh_shapes *saved,
                               const char *saved_owner, const bh_shapes *ours, const char *owner) {
    bh_error difference;
    if (bh_shapes_fit(ours, owner, saved, saved_owner, &difference) != BH_OK)
        return BH_ANOTHER_RUN(reader, "%s", difference.message);
    return BH_OK;
}

static bh_status match_head(const bh_reader *reader, const saved_run *saved,
                            const bh_sparsity *sparsity) {
    const bh_rounds *ours = &sparsity->rounds;
    BH_TRY(match_tensors(reader, &saved->mask.shapes, "its mask", &sparsity->mask.shapes,
                         "the pruned part of this model"));
    if (bh_shapes_hash(&saved->mask.shapes) != bh_shapes_hash(&sparsity->mask.shapes))
        return BH_ANOTHER_RUN(reader, "its tensors are in another order");
    if (saved->rounds.final_share != ours->final_share || saved->rounds.last != ours->last)
        return BH_ANOTHER_RUN(
            reader,
            "it goes to a final share of %.15g in %" PRId64 " rounds, and this one to "
            "%.15g in %" PRId64,
            saved->rounds.final_share, saved->rounds.last, ours->final_share, ours->last);
    if (saved->seed != sparsity->runner.seed)
        return BH_ANOTHER_RUN(reader, "it has seed = %" PRIu64 ", and this one %" PRIu64,
                              saved->seed, sparsity->runner.seed);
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
            return BH_ANOTHER_RUN(reader, "its tensor '%.200s' has another type", slot->name);
        bh_get_bytes(reader, saved->snapshot[index].values, bh_model_bytes(model, index));
    }
    return reader->status;
}

static void describe(bh_event *event, const bh_reader *reader, const void *checkpoint) {
    const saved_run *saved = checkpoint;
    bh_event_string(event, "kind", "sparsity");
    bh_event_count(event, "format", reader->version);
    bh_event_count(event, "bytes", reader->size);
    bh_event_saved_script(event, &saved->script);
    bh_event_schedule(event, &saved->rounds, saved->seed);
    bh_event_count(event, "round", (uint64_t)saved->rounds.current);
    bh_event_flag(event, "snapshot", saved->has_snapshot);
    bh_event_open(event, "metrics", '[');
    for (int64_t round = 0; round <= saved->rounds.current; round++)
        bh_event_number(event, NULL, saved->rounds.outcomes[round].metric);
    bh_event_close(event, ']');
    bh_event_mask(event, &saved->mask);
}

/* ---- Loading --------------------------------------------------------------------------------- */

static bh_status prepare_load(void *self, bh_reader *reader, unsigned flags, void *saved) {
    (void)flags;
    const bh_sparsity *sparsity = self;
    BH_TRY(match_head(reader, saved, sparsity));
    return read_snapshot(reader, &sparsity->model, saved);
}

/* Leaves the pruner's old parts in the checkpoint. */
static void commit_load(void *self, void *checkpoint) {
    bh_sparsity *sparsity = self;
    saved_run *saved = checkpoint;
    const saved_run fresh = *saved;
    saved->mask.bits = sparsity->mask.bits;
    saved->rounds = sparsity->rounds;
    saved->snapshot = sparsity->model.snapshot;
    sparsity->mask.bits = fresh.mask.bits;
    sparsity->mask.bits->domain = &sparsity->mask.domain;
    sparsity->rounds = fresh.rounds;
    sparsity->model.snapshot = fresh.snapshot;
}

const bh_checkpoint_steps bh_sparsity_checkpoint = {
    .kind = BH_CONTAINER_SPARSITY,
    .sections = sections,
    .saved_size = sizeof(saved_run),
    .read_head = read_head,
    .describe = describe,
    .prepare_load = prepare_load,
    .commit_load = commit_load,
    .clear = clear,
    .log = bh_sparsity_log_checkpoint,
};

bh_status bh_sparsity_save(bh_sparsity *sparsity, const char *path) {
    return bh_runner_save(&sparsity->runner, path);
}

bh_status bh_sparsity_save_buffer(bh_sparsity *sparsity, void *buffer, size_t capacity,
                                  size_t *size) {
    return bh_runner_save_buffer(&sparsity->runner, buffer, capacity, size);
}

bh_status bh_sparsity_load(bh_sparsity *sparsity, const char *path) {
    return bh_runner_load(&sparsity->runner, path, 0);
}

bh_status bh_sparsity_load_buffer(bh_sparsity *sparsity, const void *buffer, size_t size) {
    return bh_runner_load_buffer(&sparsity->runner, buffer, size, 0);
}
