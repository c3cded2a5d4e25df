/* Saving, resuming and describing a mix. Stored files must keep opening: put new data in a new
 * section, and leave these as they are. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "mix/journal.h"

#define COUNTLESS (INT64_C(1) << 62) /* more than any run, and safe to add to */

/* ---- The format ------------------------------------------------------------------------------ */

typedef struct saved_mix {
    bh_blend blend;
    bh_policy policy; /* without text if the weights are constant */
    bh_state state;
} saved_mix;

static void saved_mix_clear(saved_mix *saved) {
    bh_state_clear(&saved->state);
    bh_policy_close(&saved->policy);
    bh_blend_close(&saved->blend);
}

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

static void put_blend(bh_writer *writer, const void *subject) {
    const bh_blend *blend = &((const bh_mixer *)subject)->blend;
    bh_put_word(writer, blend->seed);
    bh_put_word(writer, (uint64_t)blend->steps);
    bh_put_word(writer, (uint64_t)blend->interval);
    bh_put_word(writer, (uint64_t)blend->step);
    bh_put_word(writer, (uint64_t)blend->weighings);
    bh_put_word(writer, (uint64_t)blend->weighed_at);
    bh_put_word(writer, blend->done);
    bh_put_word(writer, blend->count);
    for (size_t i = 0; i < blend->count; i++)
        put_source(writer, &blend->sources[i]);
}

static void get_blend(bh_reader *reader, bh_blend *blend) {
    bh_reader_enter(reader, "MIX");
    blend->seed = bh_get_word(reader);
    blend->steps = get_count(reader, INT64_MAX);
    blend->interval = get_count(reader, INT64_MAX);
    blend->step = get_count(reader, COUNTLESS);
    blend->weighings = get_count(reader, COUNTLESS);
    blend->weighed_at = get_count(reader, blend->step);
    blend->done = get_count(reader, 1);
    const size_t count = bh_get_at_most(reader, BH_MAX_SOURCES);
    if (!bh_expect(reader, count > 0))
        return;
    blend->sources = bh_alloc_zeroed(reader->heap, count * sizeof(bh_source));
    if (!bh_expect_memory(reader, blend->sources))
        return;
    blend->count = count;
    for (size_t i = 0; i < count; i++) {
        bh_source *source = &blend->sources[i];
        get_source(reader, blend->step, source);
        bh_expect(reader, i == 0 || strcmp(source[-1].name, source->name) < 0);
    }
}

static void put_policy(bh_writer *writer, const void *subject) {
    const bh_mixer *mixer = subject;
    bh_put_word(writer, mixer->scripted);
    if (mixer->scripted)
        bh_put_policy(writer, &mixer->steward.policy);
}

static void get_policy(bh_reader *reader, bh_policy *policy) {
    bh_reader_enter(reader, "POLICY");
    if (bh_get_at_most(reader, 1))
        bh_get_policy(reader, policy);
}

static void put_earlier(bh_writer *writer, const void *subject) {
    bh_put_earlier(writer, &((const bh_mixer *)subject)->steward.policy);
}

static bool has_earlier(const void *subject) {
    return ((const bh_mixer *)subject)->steward.policy.earlier_count > 0;
}

static void put_state(bh_writer *writer, const void *subject) {
    bh_put_state(writer, &((const bh_mixer *)subject)->state);
}

static bh_contents contents_of(const bh_mixer *mixer) {
    static const bh_section sections[] = {
        {"MIX", put_blend, NULL},
        {"POLICY", put_policy, NULL},
        {"STATE", put_state, NULL},
        {"earlier", put_earlier, has_earlier},
        {0},
    };
    return (bh_contents){BH_CONTAINER_MIX, sections, mixer};
}

/* All but the script's state. */
static bh_status read_head(bh_reader *reader, saved_mix *saved) {
    get_blend(reader, &saved->blend);
    get_policy(reader, &saved->policy);
    return reader->status;
}

/* ---- Saving ---------------------------------------------------------------------------------- */

static bool is_synced(const bh_mixer *mixer) {
    const bh_blend *blend = &mixer->blend;
    bool synced = blend->step == mixer->synced_step;
    for (size_t i = 0; i < blend->count; i++)
        synced &= blend->sources[i].own.count == 0 && blend->sources[i].own.non_finite == 0;
    return synced || mixer->team.transport.ranks == 1;
}

static bh_status require_whole_run(bh_mixer *mixer) {
    if (!mixer->scripted)
        return BH_OK;
    if (!is_synced(mixer))
        return BH_FAIL(&mixer->error, BH_ERROR_ORDER,
                       "cannot save: the mixer has moved since the ranks last synced, so this one "
                       "lacks the others' losses (sync on all ranks first)");
    return bh_steward_require(&mixer->steward);
}

bh_status bh_mixer_save(bh_mixer *mixer, const char *path) {
    if (!path || !path[0])
        return BH_FAIL(&mixer->error, BH_ERROR_ARGUMENT, "a checkpoint needs a path");
    BH_TRY(require_whole_run(mixer));
    BH_TRY(bh_container_to_file(contents_of(mixer), path, &mixer->error));
    bh_mix_journal_checkpoint(mixer, "mix_checkpoint", path, bh_container_size(contents_of(mixer)));
    return BH_OK;
}

bh_status bh_mixer_save_buffer(bh_mixer *mixer, void *buffer, size_t capacity, size_t *size) {
    BH_TRY(require_whole_run(mixer));
    BH_TRY(bh_container_offer(contents_of(mixer), buffer, capacity, size, &mixer->error));
    if (buffer)
        bh_mix_journal_checkpoint(mixer, "mix_checkpoint", NULL, *size);
    return BH_OK;
}

/* ---- Resuming -------------------------------------------------------------------------------- */

#define MISMATCH(format, ...)                                                                    \
    BH_FAIL(reader->error, BH_ERROR_CHECKPOINT, "%s is from another mix: " format, reader->name, \
            __VA_ARGS__)

#define ON_REQUEST " (a new schedule has to be asked for)"

static bh_status match_names(const bh_reader *reader, const bh_blend *saved, const bh_blend *ours) {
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

static bh_status match_schedule(const bh_reader *reader, const bh_blend *saved,
                                const bh_blend *ours) {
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
static void reopen(bh_blend *blend) {
    blend->done = false;
    for (size_t i = 0; i < blend->count; i++)
        blend->sources[i].ran_out = false;
}

static void take_settings(bh_blend *saved, const bh_blend *ours, bool scripted) {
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

static bh_status prepare(bh_mixer *mixer, bh_reader *reader, unsigned flags, saved_mix *saved) {
    if (flags & ~(unsigned)BH_LOAD_NEW_SCHEDULE)
        return BH_FAIL(&mixer->error, BH_ERROR_ARGUMENT, "unknown flags for loading: %#x", flags);
    BH_TRY(read_head(reader, saved));
    BH_TRY(match_names(reader, &saved->blend, &mixer->blend));
    if (saved->blend.seed != mixer->blend.seed)
        return MISMATCH("it has seed = %" PRIu64 ", and this one %" PRIu64, saved->blend.seed,
                        mixer->blend.seed);
    if (flags & BH_LOAD_NEW_SCHEDULE)
        reopen(&saved->blend);
    else
        BH_TRY(match_schedule(reader, &saved->blend, &mixer->blend));

    const bool scripted = saved->policy.running.text != NULL;
    take_settings(&saved->blend, &mixer->blend, scripted);
    if (!scripted)
        return BH_OK;
    BH_TRY(bh_mixer_require_progress(mixer, &saved->blend));
    BH_TRY(bh_steward_prepare(&mixer->steward, &saved->policy));
    bh_reader_enter(reader, "STATE");
    bh_get_state(reader, &mixer->domain, &saved->state);
    return reader->status;
}

/* A run that was saved with constant weights goes on under this mixer's policy, if it has one. */
static void take_over(bh_mixer *mixer, saved_mix *saved) {
    if (saved->policy.running.text) {
        bh_steward_take_over(&mixer->steward, &saved->policy);
        mixer->scripted = true;
    }
    const saved_mix replaced = {.blend = mixer->blend, .state = mixer->state};
    mixer->blend = saved->blend;
    mixer->state = saved->state;
    saved->blend = replaced.blend;
    saved->state = replaced.state;
    mixer->drawn = NULL;
    mixer->met = false;
    mixer->synced_step = mixer->blend.step;
}

/* Goes on from opening the reader, which gave `status`. */
static bh_status load(bh_mixer *mixer, bh_reader *reader, bh_status status, unsigned flags) {
    saved_mix saved = {0};
    if (status == BH_OK)
        status = prepare(mixer, reader, flags, &saved);
    if (status == BH_OK) {
        take_over(mixer, &saved);
        bh_mix_journal_checkpoint(mixer, "mix_resume", reader->buffer ? NULL : reader->name,
                                  reader->size);
    }
    saved_mix_clear(&saved);
    bh_reader_close(reader);
    return status;
}

bh_status bh_mixer_load(bh_mixer *mixer, const char *path, unsigned flags) {
    bh_reader reader;
    const bh_status opened =
        bh_reader_open_file(&reader, &mixer->heap, path, contents_of(NULL), &mixer->error);
    return load(mixer, &reader, opened, flags);
}

bh_status bh_mixer_load_buffer(bh_mixer *mixer, const void *buffer, size_t size, unsigned flags) {
    bh_reader reader;
    const bh_status opened = bh_reader_open_buffer(&reader, &mixer->heap, buffer, size,
                                                   contents_of(NULL), &mixer->error);
    return load(mixer, &reader, opened, flags);
}

/* ---- Describing ------------------------------------------------------------------------------ */

static bh_status describe(bh_reader *reader, saved_mix *saved, bh_events *events) {
    BH_TRY(read_head(reader, saved));
    const bh_script *script = &saved->policy.running;
    bh_event event = bh_event_begin_plain(events);
    bh_event_string(&event, "kind", "mix");
    bh_event_count(&event, "format", reader->version);
    bh_event_count(&event, "bytes", reader->size);
    bh_event_blend_settings(&event, &saved->blend);
    bh_event_blend_position(&event, &saved->blend);
    bh_event_flag(&event, "done", saved->blend.done);
    if (script->text) {
        bh_event_script(&event, script);
        bh_event_string(&event, "params", script->params);
        bh_event_flag(&event, "change_waiting", saved->policy.handed.text != NULL);
        bh_event_string(&event, "source", script->text);
    }
    bh_event_end(&event);
    return event.dropped ? BH_FAIL_MEMORY(reader->error, "describing the checkpoint") : BH_OK;
}

bh_status bh_mixer_describe(const char *path, bh_events *events, bh_error *error) {
    saved_mix saved = {0};
    bh_reader reader;
    bh_status status = bh_reader_open_file(&reader, events->heap, path, contents_of(NULL), error);
    if (status == BH_OK)
        status = describe(&reader, &saved, events);
    saved_mix_clear(&saved);
    bh_reader_close(&reader);
    return status;
}
