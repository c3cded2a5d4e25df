#include "check/trial.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "usage/params.h"

/* A plan of 1,000 samples takes a millisecond or two. */
#define SMALL_TIME_LIMIT 2.0

enum {
    BATCH_SIZE = 512
};

typedef struct host {
    const trial *trial;
    size_t signal_count;
    bh_pruner *pruner;
    bh_plan plan;
    outcome result;
} host;

static bool succeeded(host *self, bh_status status) {
    if (status < BH_OK)
        self->result.error = *bh_pruner_error(self->pruner);
    return status >= BH_OK;
}

static bool allocated(host *self, const void *block) {
    if (!block)
        self->result.error = (bh_error){BH_ERROR_MEMORY, "out of memory"};
    return block != NULL;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static char *params_of(const trial *self) {
    const word_list given = self->subject->opts->settings;
    const char **settings = (const char **)calloc(given.count + 1, sizeof *settings);
    if (!settings)
        return NULL;
    for (size_t i = 0; i < given.count; i++)
        settings[i] = given.items[i];
    settings[given.count] = self->setting;
    char *json = params_to_json(settings, given.count + (self->setting != NULL));
    free((void *)settings);
    return json;
}

static bool attach(host *self, const supply *column) {
    const int64_t samples = self->trial->hard->samples;
    double *values = calloc((size_t)samples, sizeof *values);
    if (!allocated(self, values))
        return false;
    for (int64_t id = 0; id < samples; id++)
        values[id] = supply_value(column, id, 0, 0);
    const bh_status status =
        bh_pruner_attach(self->pruner, column->name, values, BH_FLOAT64, samples);
    free(values);
    return succeeded(self, status);
}

static bh_config config_of(const trial *self) {
    const options *opts = self->subject->opts;
    bh_config config = opts->config;
    config.policy = opts->operands.items[0];
    config.samples = self->hard->samples;
    config.epochs = self->subject->epochs;
    config.save = self->hard->save > 0 ? self->hard->save : BH_NO_BUDGET;
    config.step_size = self->hard->step_size;
    config.watch = false;
    config.on_warning = self->on_warning;
    config.user = self->user;
    if (config.time_limit == 0 && self->hard->method != METHOD_COST)
        config.time_limit = SMALL_TIME_LIMIT;
    return config;
}

static bool open_pruner(host *self, const char *source) {
    const subject *about = self->trial->subject;
    const char *signals[MAX_SUPPLIES];
    self->signal_count = self->trial->bare ? 0 : about->signals.count;
    for (size_t i = 0; i < self->signal_count; i++)
        signals[i] = about->signals.items[i].name;

    char *params = params_of(self->trial);
    bh_config config = config_of(self->trial);
    config.policy_source = source;
    config.params = params;
    config.signals = signals;
    config.signal_count = (int64_t)self->signal_count;
    bool opened = allocated(self, params) &&
                  bh_pruner_open(&config, &self->pruner, &self->result.error) == BH_OK;
    free(params);
    for (size_t i = 0; opened && !self->trial->bare && i < about->columns.count; i++)
        opened = attach(self, &about->columns.items[i]);
    return opened;
}

/* ---- Running --------------------------------------------------------------------------------- */

static bool train_batch(host *self, int64_t first, int64_t count) {
    int64_t ids[BATCH_SIZE];
    float losses[BATCH_SIZE];
    float values[MAX_SUPPLIES][BATCH_SIZE];
    const void *signals[MAX_SUPPLIES];
    if (!succeeded(self, bh_pruner_read(self->pruner, first, count, ids, NULL)))
        return false;
    for (int64_t i = 0; i < count; i++)
        losses[i] = self->trial->hard->loss(ids[i], self->plan.epoch);
    for (size_t each = 0; each < self->signal_count; each++) {
        const supply *source = &self->trial->subject->signals.items[each];
        for (int64_t i = 0; i < count; i++)
            values[each][i] = (float)supply_value(source, ids[i], self->plan.epoch, losses[i]);
        signals[each] = values[each];
    }

    bh_batch batch = BH_BATCH_INIT;
    batch.count = count;
    batch.ids = ids;
    batch.losses = losses;
    batch.signals = signals;
    return succeeded(self, bh_pruner_observe(self->pruner, &batch, NULL)) &&
           succeeded(self, bh_pruner_advance(self->pruner, count));
}

static bool train(host *self, int64_t count) {
    for (int64_t first = 0; first < count; first += BATCH_SIZE)
        if (!train_batch(self, first, count - first < BATCH_SIZE ? count - first : BATCH_SIZE))
            return false;
    return true;
}

/* Leaves the rest of the epoch as the plan. */
static bool save_and_resume(host *self) {
    size_t size;
    if (!succeeded(self, bh_pruner_save_buffer(self->pruner, NULL, 0, &size)))
        return false;
    void *saved = malloc(size);
    bool resumed = allocated(self, saved) &&
                   succeeded(self, bh_pruner_save_buffer(self->pruner, saved, size, &size));
    if (resumed) {
        bh_pruner_close(self->pruner);
        self->pruner = NULL;
        resumed = open_pruner(self, self->trial->resumed_source) &&
                  succeeded(self, bh_pruner_load_buffer(self->pruner, saved, size, 0)) &&
                  succeeded(self, bh_pruner_plan(self->pruner, &self->plan));
    }
    free(saved);
    return resumed;
}

/* The processor's time, since other work on the machine would stretch the clock's. */
static double seconds_used(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static bool is_last_plan(const trial *self, int64_t epoch) {
    return self->hard->extent == EXTENT_FIRST_PLAN ||
           (self->hard->extent == EXTENT_FIRST_THIRD && epoch > self->subject->epochs / 3);
}

/* Whether there may be another. */
static bool run_epoch(host *self) {
    outcome *result = &self->result;
    const double start = seconds_used();
    const bh_status status = bh_pruner_plan(self->pruner, &self->plan);
    const double seconds = seconds_used() - start;
    result->epoch += status != BH_DONE;
    if (!succeeded(self, status) || status == BH_DONE)
        return false;
    if (seconds > result->slowest_plan)
        result->slowest_plan = seconds;
    if (result->epoch <= MAX_EPOCHS)
        result->digests[result->epoch - 1] = self->plan.digest;

    if (is_last_plan(self->trial, result->epoch))
        return false;
    if (result->epoch == self->trial->resume_in &&
        !(train(self, self->plan.count / 2) && save_and_resume(self)))
        return false;
    return train(self, self->plan.count);
}

outcome trial_run(const trial *self) {
    host driver = {self, .plan = BH_PLAN_INIT, .result.stats = BH_STATS_INIT};
    if (open_pruner(&driver, self->source)) {
        while (run_epoch(&driver))
            continue;
        if (driver.result.error.status == BH_OK)
            succeeded(&driver, bh_pruner_stats(driver.pruner, &driver.result.stats));
    }
    bh_pruner_close(driver.pruner);
    return driver.result;
}

outcome trial_open(const trial *self) {
    host driver = {.trial = self};
    open_pruner(&driver, self->source);
    bh_pruner_close(driver.pruner);
    return driver.result;
}

bool outcome_is_runaway(const outcome *result) {
    return strstr(result->error.message, "stopped at the time limit") ||
           strstr(result->error.message, "stopped at the memory limit");
}
