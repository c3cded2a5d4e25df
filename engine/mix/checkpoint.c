/* Saving, resuming and describing a mix. Stored files must keep opening: put new data in a new
 * section, and leave these as they are. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "mix/mixer.h"

#define COUNTLESS (INT64_C(1) << 62) /* more than any run, and safe to add to */

/* ---- The format ------------------------------------------------------------------------------ */

typedef struct saved_mix {
    bh_saved_script script;
    bh_source_set set;
} saved_mix;

static int64_t get_count(bh_reader *reader, int64_t most) {
    return (int64_t)bh_get_at_most(reader, (uint64_t)most);
}

static void put_source(bh_writer *writer, const bh_source *source) {
    const bh_losses losses = bh_losses_join(source->pooled, source->own);
    bh_put_string(writer, source->name);
    bh_put_real(writer, source->given_weight);
    bh_put_word(writer, source->length == BH_UNKNOWN_LENGTH ? 0 : (uint64_t)source->length);
    bh_put_word(writer, source->on_end);
    bh_put_real(writer, source->weight);
    bh_put_word(writer, (uint64_t)source->taken);
    bh_put_word(writer, source->ran_out);
    bh_put_real(writer, source->loss);
    bh_put_bytes(writer, &losses.sum, sizeof losses.sum);
    bh_put_word(writer, losses.count);
    bh_put_word(writer, losses.non_finite);
}

static void get_source(bh_reader *reader, int64_t step, bh_source *source) {
    bh_get_bytes(reader, source->name, bh_get_at_most(reader, BH_MAX_SOURCE_NAME));
    source->given_weight = bh_get_real(reader);
    const int64_t length = get_count(reader, INT64_MAX);
    source->length = length ? length : BH_UNKNOWN_LENGTH;
    source->on_end = (bh_on_end)get_count(reader, BH_ON_END_STOP);
    source->weight = bh_get_real(reader);
    source->taken = get_count(reader, step);
    source->ran_out = get_count(reader, 1);
    const double loss = bh_get_real(reader);
    source->loss = isfinite(loss) ? loss : NAN; /* an odd NaN would crash the interpreter */
    bh_get_bytes(reader, &source->pooled.sum, sizeof source->pooled.sum);
    source->pooled.count = bh_get_word(reader);
    source->pooled.non_finite = bh_get_word(reader);
    bh_expect(reader, !bh_weight_fault(source->given_weight) && !bh_weight_fault(source->weight));
}

static void put_sources(bh_writer *writer, const void *subject) {
    const bh_source_set *set = &((const bh_mixer *)subject)->set;
    bh_put_word(writer, set->seed);
    bh_put_word(writer, (uint64_t)set->steps);
    bh_put_word(writer, (uint64_t)set->interval);
    bh_put_word(writer, (uint64_t)set->step);
    bh_put_word(writer, (uint64_t)set->weighings);
    bh_put_word(writer, (uint64_t)set->weighed_at);
    bh_put_word(writer, set->done);
    bh_put_word(writer, set->count);
    for (size_t i = 0; i < set->count; i++)
        put_source(writer, &set->sources[i]);
}

static void get_sources(bh_reader *reader, bh_source_set *set) {
    bh_reader_enter(reader, "MIX");
    set->seed = bh_get_word(reader);
    set->steps = get_count(reader, INT64_MAX);
    set->interval = get_count(reader, INT64_MAX);
    set->step = get_count(reader, COUNTLESS);
    set->weighings = get_count(reader, COUNTLESS);
    set->weighed_at = get_count(reader, set->step);
    set->done = get_count(reader, 1);
    const size_t count = bh_get_at_most(reader, BH_MAX_SOURCES);
    if (!bh_expect(reader, count > 0))
        return;
    set->sources = bh_alloc_zeroed(reader->heap, count * sizeof(bh_source));
    if (!bh_expect_memory(reader, set->sources))
        return;
    set->count = count;
    for (size_t i = 0; i < count; i++) {
        bh_source *source = &set->sources[i];
        get_source(reader, set->step, source);
        bh_expect(reader, i == 0 || strcmp(source[-1].name, source->name) < 0);
    }
}

static const bh_section sections[] = {{"MIX", put_sources, NULL}, BH_RUNNER_SECTIONS, {0}};

static void read_head(bh_reader *reader, void *saved) {
    get_sources(reader, &((saved_mix *)saved)->set);
}

static void clear(void *saved) {
    bh_source_set_close(&((saved_mix *)saved)->set);
}

static void describe(bh_event *event, const bh_reader *reader, const void *checkpoint) {
    const saved_mix *saved = checkpoint;
    bh_event_string(event, "kind", "mix");
    bh_event_count(event, "format", reader->version);
    bh_event_count(event, "bytes", reader->size);
    bh_event_mix_settings(event, &saved->set);
    bh_event_mix_position(event, &saved->set);
    bh_event_flag(event, "done", saved->set.done);
    bh_event_saved_script(event, &saved->script);
}

/* ---- Saving ---------------------------------------------------------------------------------- */

static bool is_synced(const bh_mixer *mixer) {
    const bh_source_set *set = &mixer->set;
    bool synced = set->step == mixer->synced_step;
    for (size_t i = 0; i < set->count; i++)
        synced &= set->sources[i].own.count == 0 && set->sources[i].own.non_finite == 0;
    return synced || mixer->runner.ranks.transport.ranks == 1;
}

static bh_status prepare_save(void *self) {
    bh_mixer *mixer = self;
    if (mixer->runner.scripted && !is_synced(mixer))
        return BH_FAIL(&mixer->runner.error, BH_ERROR_ORDER,
                       "cannot save: the mixer has moved since the ranks last synced, so this one "
                       "lacks the others' losses (sync on all ranks first)");
    return BH_OK;
}

/* ---- Resuming -------------------------------------------------------------------------------- */

#define MISMATCH(format, ...)                                                                    \
    BH_FAIL(reader->error, BH_ERROR_CHECKPOINT, "%s is from another mix: " format, reader->name, \
            __VA_ARGS__)

#define ON_REQUEST " (a new schedule has to be asked for)"

static bh_status match_names(const bh_reader *reader, const bh_source_set *saved,
                             const bh_source_set *ours) {
    for (size_t i = 0; i < saved->count || i < ours->count; i++) {
        int order = i < saved->count ? -1 : 1;
        if (i < saved->count && i < ours->count)
            order = strcmp(saved->sources[i].name, ours->sources[i].name);
        if (order < 0)
            return MISMATCH("it has a source '%s', and this one has not", saved->sources[i].name);
        if (order > 0)
            return MISMATCH("it has no source '%s'", ours->sources[i].name);
    }
    return BH_OK;
}

static bh_status match_schedule(const bh_reader *reader, const bh_source_set *saved,
                                const bh_source_set *ours) {
    if (saved->steps != ours->steps)
        return MISMATCH("it has steps = %" PRId64 ", and this one %" PRId64 ON_REQUEST,
                        saved->steps, ours->steps);
    if (saved->interval != ours->interval)
        return MISMATCH("it has interval = %" PRId64 ", and this one %" PRId64 ON_REQUEST,
                        saved->interval, ours->interval);
    for (size_t i = 0; i < ours->count; i++) {
        const bh_source *then = &saved->sources[i];
        const bh_source *now = &ours->sources[i];
        if (then->length != now->length)
            return MISMATCH("its source '%s' has %" PRId64
                            " batches, and this one's %" PRId64 ON_REQUEST,
                            now->name, then->length, now->length);
        if (then->given_weight != now->given_weight)
            return MISMATCH("its source '%s' has the weight %.15g, and this one's %.15g" ON_REQUEST,
                            now->name, then->given_weight, now->given_weight);
        if (then->on_end != now->on_end)
            return MISMATCH("its source '%s' is to %s, and this one's to %s" ON_REQUEST, now->name,
                            bh_on_end_name(then->on_end), bh_on_end_name(now->on_end));
    }
    return BH_OK;
}

/* The coming draws find out anew what has ended. */
static void reopen(bh_source_set *set) {
    set->done = false;
    for (size_t i = 0; i < set->count; i++)
        set->sources[i].ran_out = false;
}

static void take_settings(bh_source_set *saved, const bh_source_set *ours, bool scripted) {
    saved->steps = ours->steps;
    saved->interval = ours->interval;
    for (size_t i = 0; i < ours->count; i++) {
        bh_source *source = &saved->sources[i];
        const bh_source *now = &ours->sources[i];
        source->key = now->key;
        source->listed = now->listed;
        source->given_weight = now->given_weight;
        source->length = now->length;
        source->on_end = now->on_end;
        source->weight = scripted ? source->weight : now->given_weight;
    }
}

static bh_status prepare_load(void *self, bh_reader *reader, unsigned flags, void *checkpoint) {
    bh_mixer *mixer = self;
    saved_mix *saved = checkpoint;
    BH_TRY(match_names(reader, &saved->set, &mixer->set));
    if (saved->set.seed != mixer->set.seed)
        return MISMATCH("it has seed = %" PRIu64 ", and this one %" PRIu64, saved->set.seed,
                        mixer->set.seed);
    if (flags & BH_LOAD_NEW_SCHEDULE)
        reopen(&saved->set);
    else
        BH_TRY(match_schedule(reader, &saved->set, &mixer->set));

    const bool scripted = saved->script.policy.running.text != NULL;
    take_settings(&saved->set, &mixer->set, scripted);
    return scripted ? bh_mixer_require_progress(mixer, &saved->set) : BH_OK;
}

static void commit_load(void *self, void *checkpoint) {
    bh_mixer *mixer = self;
    saved_mix *saved = checkpoint;
    const bh_source_set replaced = mixer->set;
    mixer->set = saved->set;
    saved->set = replaced;
    mixer->drawn = NULL;
    mixer->met = false;
    mixer->synced_step = mixer->set.step;
}

const bh_checkpoint_steps bh_mixer_checkpoint = {
    .kind = BH_CONTAINER_MIX,
    .sections = sections,
    .saved_size = sizeof(saved_mix),
    .prepare_save = prepare_save,
    .read_head = read_head,
    .describe = describe,
    .prepare_load = prepare_load,
    .commit_load = commit_load,
    .clear = clear,
    .log = bh_mixer_log_checkpoint,
};

bh_status bh_mixer_save(bh_mixer *mixer, const char *path) {
    return bh_runner_save(&mixer->runner, path);
}

bh_status bh_mixer_save_buffer(bh_mixer *mixer, void *buffer, size_t capacity, size_t *size) {
    return bh_runner_save_buffer(&mixer->runner, buffer, capacity, size);
}

bh_status bh_mixer_load(bh_mixer *mixer, const char *path, unsigned flags) {
    return bh_runner_load(&mixer->runner, path, flags);
}

bh_status bh_mixer_load_buffer(bh_mixer *mixer, const void *buffer, size_t size, unsigned flags) {
    return bh_runner_load_buffer(&mixer->runner, buffer, size, flags);
}
