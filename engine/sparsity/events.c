/* What a weight pruner tells its host. docs/formats.md lists it. */
#include <inttypes.h>

#include "sparsity/sparsity.h"

void bh_event_schedule(bh_event *event, const bh_rounds *rounds, uint64_t seed) {
    bh_event_number(event, "final_share", rounds->final_share);
    bh_event_count(event, "rounds", (uint64_t)rounds->last);
    bh_event_count(event, "seed", seed);
}

void bh_sparsity_log_start(bh_sparsity *sparsity) {
    bh_event event = bh_event_begin(&sparsity->runner.events, "sparsity_start");
    bh_event_count(&event, "format", BH_EVENT_FORMAT);
    bh_event_string(&event, "version", bh_version());
    bh_event_count(&event, "weights", sparsity->mask.shapes.weights);
    bh_event_schedule(&event, &sparsity->rounds, sparsity->runner.seed);
    bh_event_flag(&event, "lower_is_better", sparsity->lower_is_better);
    bh_event_count(&event, "ranks", (uint64_t)sparsity->runner.ranks.transport.ranks);
    bh_event_tensors(&event, &sparsity->mask);
    bh_runner_end_event(&sparsity->runner, &event);
}

static bh_event begin_about(bh_sparsity *sparsity, const char *kind, int64_t round) {
    const bh_outcome *outcome = &sparsity->rounds.outcomes[round];
    bh_event event = bh_event_begin(&sparsity->runner.events, kind);
    bh_event_count(&event, "round", (uint64_t)round);
    bh_event_share(&event, sparsity->mask.shapes.weights, outcome->remaining);
    bh_event_number(&event, "cutoff", outcome->cutoff);
    return event;
}

void bh_sparsity_log_metric(bh_sparsity *sparsity, int64_t round) {
    const int64_t best = bh_rounds_best(&sparsity->rounds, sparsity->lower_is_better, 0);
    bh_event event = begin_about(sparsity, "metric", round);
    bh_event_number(&event, "metric", sparsity->rounds.outcomes[round].metric);
    bh_event_flag(&event, "lower_is_better", sparsity->lower_is_better);
    bh_event_number(&event, "best_round", best < 0 ? NAN : (double)best);
    bh_event_end(&event);
}

static bool is_empty(bh_bits bits) {
    for (size_t at = 0; at < bits.count; at += 64)
        if (bh_bits_word(bits, at))
            return false;
    return true;
}

static void end_change(bh_sparsity *sparsity, bh_event *event, const bh_mask *before) {
    const bh_weight_mask *mask = &sparsity->mask;
    if (bh_events_wanted(&sparsity->runner.events))
        bh_event_hash(event, "digest", bh_mask_hash(0, mask->bits));
    bh_event_tensors(event, mask);
    bh_event_end(event);
    for (size_t i = 0; i < mask->shapes.count; i++) {
        const bh_slot *slot = &mask->shapes.slots[i];
        if (is_empty(bh_slot_bits(mask->bits, slot)) && !is_empty(bh_slot_bits(before, slot)))
            bh_events_warn(&sparsity->runner.events,
                           "round %" PRId64 ": tensor '%.200s' has lost all its %zu weights",
                           sparsity->rounds.current, slot->name, slot->count);
    }
}

void bh_sparsity_log_prune(bh_sparsity *sparsity, const bh_mask *before, double seconds,
                           const char *log) {
    bh_event event = begin_about(sparsity, "prune", sparsity->rounds.current);
    bh_event_number(&event, "seconds", round(seconds * 1e6) / 1e6);
    bh_event_json(&event, "log", log ? log : "{}");
    end_change(sparsity, &event, before);
}

void bh_sparsity_log_narrow(bh_sparsity *sparsity, const bh_mask *before) {
    bh_event event = begin_about(sparsity, "narrow", sparsity->rounds.current);
    end_change(sparsity, &event, before);
}

void bh_sparsity_log_checkpoint(void *self, const char *kind, const char *path, size_t bytes) {
    bh_sparsity *sparsity = self;
    bh_event event = begin_about(sparsity, kind, sparsity->rounds.current);
    bh_event_string(&event, "path", path);
    bh_event_count(&event, "bytes", bytes);
    bh_runner_end_event(&sparsity->runner, &event);
}
