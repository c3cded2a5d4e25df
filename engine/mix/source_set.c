#include "mix/source_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "column/elementary.h"

enum {
    DEFAULT_INTERVAL = 100
};

static const double BY_LENGTH = -1; /* in place of a weight, until the lengths are agreed */

/* ---- From a config --------------------------------------------------------------------------- */

const char *bh_weight_fault(double weight) {
    if (isnan(weight))
        return "is NaN";
    if (weight < 0)
        return "is negative";
    return isinf(weight) ? "is infinite" : NULL;
}

const char *bh_on_end_name(bh_on_end on_end) {
    static const char *const names[] = {"cycle", "drop", "stop"};
    return names[on_end];
}

static bh_status check_numbers(const bh_mixer_config *config, bh_error *error) {
    if (config->sources < 1 || config->sources > BH_MAX_SOURCES)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a mix needs 1 to %d sources, not %" PRId64,
                       BH_MAX_SOURCES, config->sources);
    if (config->steps < 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "steps cannot be %" PRId64, config->steps);
    if (config->interval < 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "interval cannot be %" PRId64, config->interval);
    return BH_OK;
}

#define REFUSE(format, ...) \
    BH_FAIL(error, BH_ERROR_ARGUMENT, "source '%s' " format, source->name, ##__VA_ARGS__)

static bh_status check_source(const bh_source *source, bool by_length, bh_error *error) {
    if (source->length == 0)
        return REFUSE("is empty");
    if (source->length < BH_UNKNOWN_LENGTH)
        return REFUSE("cannot have %" PRId64 " batches", source->length);
    if ((unsigned)source->on_end > BH_ON_END_STOP)
        return REFUSE("has the unknown on_end %d", (int)source->on_end);
    if (by_length && source->length == BH_UNKNOWN_LENGTH)
        return REFUSE("has no length to be weighed by: give weights");
    if (!by_length && bh_weight_fault(source->given_weight))
        return REFUSE("has a weight that %s: %g", bh_weight_fault(source->given_weight),
                      source->given_weight);
    return BH_OK;
}

static bh_status read_source(bh_source *source, const bh_mixer_config *config, int64_t index,
                             bh_error *error) {
    const char *name = config->names && config->names[index] ? config->names[index] : "";
    const size_t size = strlen(name);
    if (size == 0 || size > BH_MAX_SOURCE_NAME)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "source %" PRId64 " needs a name of 1 to %d bytes, not '%.40s'", index,
                       BH_MAX_SOURCE_NAME, name);
    *source = (bh_source){
        .key = bh_hash_string(config->seed, name),
        .listed = index,
        .given_weight = config->weights ? config->weights[index] : BY_LENGTH,
        .length = config->lengths ? config->lengths[index] : BH_UNKNOWN_LENGTH,
        .on_end = config->on_end ? config->on_end[index] : BH_ON_END_CYCLE,
        .loss = NAN,
    };
    memcpy(source->name, name, size);
    return check_source(source, !config->weights, error);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const bh_source *)a)->name, ((const bh_source *)b)->name);
}

static bh_status check_together(const bh_source_set *set, bh_error *error) {
    bool any_weight = false;
    for (size_t i = 0; i < set->count; i++) {
        const bh_source *source = &set->sources[i];
        if (i > 0 && by_name(source - 1, source) == 0)
            return REFUSE("is listed twice");
        any_weight |= source->given_weight != 0;
    }
    const bh_source *source = &set->sources[0];
    return any_weight ? BH_OK : REFUSE("has the weight 0, as all have: none could be drawn");
}

bh_status bh_source_set_open(bh_source_set *set, bh_heap *heap, const bh_mixer_config *config,
                             bh_error *error) {
    BH_TRY(check_numbers(config, error));
    *set = (bh_source_set){
        .sources = bh_alloc(heap, (size_t)config->sources * sizeof(bh_source)),
        .seed = config->seed,
        .steps = config->steps,
        .interval = config->interval ? config->interval : DEFAULT_INTERVAL,
    };
    if (!set->sources)
        return BH_FAIL_MEMORY(error, "opening the mixer");
    for (int64_t i = 0; i < config->sources; i++)
        BH_TRY(read_source(&set->sources[i], config, i, error));
    set->count = (size_t)config->sources;
    qsort(set->sources, set->count, sizeof(bh_source), by_name);
    return check_together(set, error);
}

void bh_source_set_settle(bh_source_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        bh_source *source = &set->sources[i];
        if (source->given_weight == BY_LENGTH)
            source->given_weight = (double)source->length;
        source->weight = source->given_weight;
    }
}

void bh_source_set_close(bh_source_set *set) {
    bh_free(set->sources);
    *set = (bh_source_set){0};
}

/* ---- Drawing --------------------------------------------------------------------------------- */

static bool ends_at_length(const bh_source *source) {
    return source->on_end != BH_ON_END_CYCLE && source->length != BH_UNKNOWN_LENGTH;
}

bool bh_source_spent(const bh_source *source) {
    return source->ran_out || (ends_at_length(source) && source->taken >= source->length);
}

bool bh_source_active(const bh_source *source) {
    return source->given_weight > 0 &&
           (source->on_end == BH_ON_END_STOP || !bh_source_spent(source));
}

static double live_weight(const bh_source *source) {
    return bh_source_active(source) ? source->weight : 0;
}

static double heaviest(const bh_source_set *set) {
    double most = 0;
    for (size_t i = 0; i < set->count; i++)
        most = fmax(most, live_weight(&set->sources[i]));
    return most;
}

bool bh_source_set_has_weight(const bh_source_set *set) {
    return heaviest(set) > 0;
}

double bh_source_set_chance(const bh_source_set *set, const bh_source *source) {
    if (live_weight(source) == 0)
        return 0;
    const double scale = heaviest(set); /* the plain sum could overflow */
    double sum = 0;
    for (size_t i = 0; i < set->count; i++)
        sum += live_weight(&set->sources[i]) / scale;
    return source->weight / scale / sum;
}

bool bh_source_set_over(const bh_source_set *set) {
    bool any_active = false;
    for (size_t i = 0; i < set->count; i++) {
        const bh_source *source = &set->sources[i];
        if (source->ran_out && source->on_end == BH_ON_END_STOP)
            return true;
        any_active |= bh_source_active(source);
    }
    return !any_active || (set->steps > 0 && set->step >= set->steps);
}

/* The largest log(weight) + Gumbel noise wins with a chance in proportion to the weight. Each
 * source has noise of its own, so one that leaves changes only the steps that it would have won.
 * Runs rest on these bits: they must never change. */
static double bid(const bh_source *source, int64_t step) {
    const double unit =
        ((double)(bh_random_bits(source->key, (uint64_t)step) >> 12) + 0.5) * 0x1p-52;
    return bh_log(source->weight) - bh_log(-bh_log(unit));
}

bh_source *bh_source_set_draw(const bh_source_set *set) {
    bh_source *winner = NULL;
    double best = -INFINITY;
    for (size_t i = 0; i < set->count; i++) {
        bh_source *source = &set->sources[i];
        const double offer = live_weight(source) > 0 ? bid(source, set->step) : -INFINITY;
        if (offer > best) {
            best = offer;
            winner = source;
        }
    }
    return winner && !bh_source_spent(winner) ? winner : NULL;
}

/* ---- Where it ends --------------------------------------------------------------------------- */

/* What the sources that take part say about the run's length. */
typedef struct outlook {
    double batches; /* of them all; infinite if one cycles or has no known length */
    bool cycles;
    bool may_stop;
    double
        nearest_stop; /* the largest share that a stopping source has given; -1 if none is known */
} outlook;

static outlook look_ahead(const bh_source_set *set) {
    outlook ahead = {.nearest_stop = -1};
    for (size_t i = 0; i < set->count; i++) {
        const bh_source *source = &set->sources[i];
        if (source->given_weight == 0)
            continue;
        ahead.batches += ends_at_length(source) ? (double)source->length : INFINITY;
        ahead.cycles |= source->on_end == BH_ON_END_CYCLE;
        ahead.may_stop |= source->on_end == BH_ON_END_STOP;
        if (source->on_end == BH_ON_END_STOP && ends_at_length(source))
            ahead.nearest_stop =
                fmax(ahead.nearest_stop, (double)source->taken / (double)source->length);
    }
    return ahead;
}

static double most_steps(const bh_source_set *set, outlook ahead) {
    return fmin(ahead.batches, set->steps > 0 ? (double)set->steps : INFINITY);
}

bool bh_source_set_has_progress(const bh_source_set *set) {
    const outlook ahead = look_ahead(set);
    return isfinite(most_steps(set, ahead)) || ahead.nearest_stop >= 0;
}

double bh_source_set_progress(const bh_source_set *set) {
    const outlook ahead = look_ahead(set);
    const double share = fmax((double)set->step / most_steps(set, ahead), ahead.nearest_stop);
    return set->done ? 1 : fmin(share, 1);
}

int64_t bh_source_set_total_steps(const bh_source_set *set) {
    const outlook ahead = look_ahead(set);
    if (set->done)
        return set->step;
    if (ahead.may_stop)
        return 0;
    if (ahead.cycles)
        return set->steps;
    const double most = most_steps(set, ahead);
    return isfinite(ahead.batches) && most < 0x1p53 ? (int64_t)most : 0;
}
