/* What a mixer tells its host. docs/formats.md lists it. */
#include "mix/mixer.h"

void bh_event_mix_settings(bh_event *event, const bh_source_set *set) {
    bh_event_count(event, "seed", set->seed);
    bh_event_count(event, "steps", (uint64_t)set->steps);
    bh_event_count(event, "interval", (uint64_t)set->interval);
}

static void add_source(bh_event *event, const bh_source_set *set, const bh_source *source) {
    bh_event_open(event, NULL, '{');
    bh_event_string(event, "name", source->name);
    bh_event_number(event, "weight", source->given_weight);
    bh_event_number(event, "length", source->length > 0 ? (double)source->length : NAN);
    bh_event_string(event, "on_end", bh_on_end_name(source->on_end));
    bh_event_number(event, "chance", bh_source_set_chance(set, source));
    bh_event_count(event, "taken", (uint64_t)source->taken);
    bh_event_flag(event, "active", bh_source_active(source));
    bh_event_number(event, "loss", source->loss);
    bh_event_count(event, "non_finite", source->pooled.non_finite);
    bh_event_close(event, '}');
}

void bh_event_mix_position(bh_event *event, const bh_source_set *set) {
    bh_event_count(event, "step", (uint64_t)set->step);
    bh_event_number(event, "progress", bh_source_set_progress(set));
    bh_event_count(event, "weighing", (uint64_t)set->weighings);
    bh_event_open(event, "sources", '[');
    for (size_t i = 0; i < set->count && !event->dropped; i++)
        add_source(event, set, &set->sources[i]);
    bh_event_close(event, ']');
}

static bh_event begin(bh_mixer *mixer, const char *kind) {
    bh_event event = bh_event_begin(&mixer->runner.events, kind);
    bh_event_mix_position(&event, &mixer->set);
    return event;
}

void bh_mixer_log_start(bh_mixer *mixer) {
    bh_event event = begin(mixer, "mix_start");
    bh_event_count(&event, "format", BH_EVENT_FORMAT);
    bh_event_string(&event, "version", bh_version());
    bh_event_mix_settings(&event, &mixer->set);
    bh_event_count(&event, "ranks", (uint64_t)mixer->runner.ranks.transport.ranks);
    bh_runner_end_event(&mixer->runner, &event);
}

void bh_mixer_log_weights(bh_mixer *mixer, const char *log) {
    bh_event event = begin(mixer, "mix_weights");
    bh_event_json(&event, "log", log ? log : "{}");
    bh_event_end(&event);
}

void bh_mixer_log_source_end(bh_mixer *mixer, const bh_source *source) {
    bh_event event = begin(mixer, "mix_source_end");
    bh_event_string(&event, "source", source->name);
    bh_event_end(&event);
}

void bh_mixer_log_done(bh_mixer *mixer) {
    bh_event event = begin(mixer, "mix_done");
    bh_event_end(&event);
}

void bh_mixer_log_checkpoint(void *self, const char *kind, const char *path, size_t bytes) {
    bh_mixer *mixer = self;
    bh_event event = begin(mixer, kind);
    bh_event_string(&event, "path", path);
    bh_event_count(&event, "bytes", bytes);
    bh_runner_end_event(&mixer->runner, &event);
}
